"""One list of warnings, the most serious first, for the terminal, the summary, the report and MLflow."""

import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from report_content import make_champion
from support import model, reactor, write_study
from typer.testing import CliRunner

import setpoint
from setpoint.cli import app
from setpoint.common.errors import Finding
from setpoint.decision.explanation.benefit import OutcomeChange
from setpoint.decision.ranking.ranked import Stability
from setpoint.results.caveats import champion_caveats, model_caveats
from setpoint.results.ranks import DEFAULT_RANK, RANKS, warning_records
from setpoint.results.summary import Summary
from setpoint.tracking.display import outcome_tags
from setpoint.tracking.store import Store

SMOOTH = {"kind": "polynomial", "degree": 2, "members": 2}


@pytest.mark.parametrize("commands", [["run"], pytest.param(["retrain", "retrain"], marks=pytest.mark.slow)])
def test_all_four_readers_show_the_same_list(project, tmp_path, commands):
    """The second retraining finds nothing changed, and repeats the list of the first."""
    frame = reactor(150).assign(idle=1.0)
    optimize = {"decisions": {"T": "auto", "P": [2, 8]}, "objectives": {"yield": "max"}, "trust": "box"}
    optimize |= {"population": 20, "generations": 20}
    data = {"targets": ["yield"], "ignore": ["waste"]}
    study = write_study(
        tmp_path, frame, data, f"warned-{commands[0]}", model=SMOOTH | {"effort": "quick"}, optimize=optimize
    )
    for command in commands:
        done = CliRunner().invoke(app, [command, str(study), "--out", str(tmp_path / "out")], catch_exceptions=False)
        result = setpoint.Result(tmp_path / "out")
        ranks = {each["code"]: each["rank"] for each in result.warnings}
        assert (
            ranks.items()
            >= {"extrapolation": 1, "active_constraints": 2, "setting_unused": 3, "dead_sensor": 4}.items()
        )
        assert list(ranks.values()) == sorted(ranks.values())
        messages = [each["message"] for each in result.warnings]

        assert re.findall(r"^Warning: (.*)", done.output, re.M) == messages
        page = (result.folder / "report.html").read_text(encoding="utf-8")
        section = page.partition('<section id="warnings">')[2].partition("</section>")[0]
        assert list(map(html.unescape, re.findall("<li>(.*?)</li>", section))) == messages
        tags = Store.open().client.get_run(result.run_id).data.tags
        unwrapped = tags["mlflow.note.content"].replace("\n        ", " ")
        assert re.findall(r"^    Warning: (.*)", unwrapped, re.M) == messages
        assert tags["setpoint.warnings"] == ", ".join(ranks)


def test_a_code_without_a_rank_stands_in_the_middle_and_nothing_is_said_twice():
    findings = [Finding(code, "Text.") for code in ("gaps", "novel", "shutdown", "weak_model", "gaps")]
    ranked = [(each["code"], each["rank"]) for each in warning_records(findings)]
    assert ranked == [("weak_model", 1), ("novel", DEFAULT_RANK), ("gaps", 4), ("shutdown", 4)]


def test_a_description_that_is_too_long_for_mlflow_says_where_the_rest_is():
    warnings = [Finding("gaps", f"Gap {n} is long. " * 5) for n in range(100)] + [Finding("weak_model", "Weak.")]
    tags = outcome_tags(Summary(name="long", metrics={}, warnings=warnings), "run", "0" * 32)
    assert tags["mlflow.note.content"].startswith("    Warning: Weak.")
    assert tags["mlflow.note.content"].endswith("summary.json.")
    assert len(tags["mlflow.note.content"]) <= 5000


def test_poor_test_scores_are_warned_of():
    done = model(reactor(), {"targets": ["yield"], "ignore": ["waste"]}, model=SMOOTH)
    assert list(model_caveats(done.dataset, done.assessment)) == []
    poor = replace(done.assessment, metrics={"yield": {"rmse": 25.0, "coverage": 0.6}})
    poor = replace(poor, baselines={"yield": {"mean": 30.0, "linear": 20.0, "ridge": np.nan}})
    beaten, narrow = model_caveats(done.dataset, poor)
    assert (beaten.code, narrow.code) == ("baseline_better", "interval_too_narrow")
    assert "a straight-line fit predicts 'yield' better" in beaten.message
    assert "held 60%" in narrow.message
    assert list(model_caveats(done.dataset, replace(poor, no_skill={"yield": "noise"}))) == []


def test_slight_gains_and_close_calls_are_counted_over_scenarios():
    firm, other = (make_champion({"load": load}, {"T": 1.0}, {"X": 2.0}) for load in (1.0, 2.0))
    assert list(champion_caveats([firm, other])) == []
    gain = replace(other.benefit, objectives={"X": OutcomeChange(1.0, 2.0, 1.0, 3.0, False)})
    slight, close = champion_caveats([firm, replace(other, benefit=gain, stability=Stability(0.5, 0.9, ""))])
    assert slight.message.startswith("In some scenarios, the gain in 'X'")
    assert close.message.startswith("In 1 scenario the choice is a close call")


def test_the_manual_gives_the_rank_of_every_code():
    page = (Path(__file__).parents[1] / "docs/commands.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d) \|(.*)", page.partition("## Warnings")[2].partition("\n## ")[0], re.M)
    assert {code: int(rank) for rank, cells in rows for code in re.findall(r"`(\w+)`", cells)} == RANKS
