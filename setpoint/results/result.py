"""A finished run, as Python sees it, and the few lines that a command ends with."""

import json
import os
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from setpoint.common.wording import assignments, count, number
from setpoint.predictor.predictor import Predictor
from setpoint.results.manifest import SUMMARY
from setpoint.results.tables import read_result_table

DONE, NO_RECOMMENDATION = "done", "no_recommendation"
MOST_CHAMPIONS, MOST_WARNINGS, MOST_HELD, MOST_LIMITS = 5, 12, 8, 4


@dataclass(frozen=True)
class Result:
    """A view of a results folder."""

    folder: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads((Path(self.folder) / SUMMARY).read_text(encoding="utf-8"))

    @property
    def status(self) -> str:
        return self.summary["status"]

    @property
    def run_id(self) -> str:
        return self.summary["run_id"]

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return self.summary["metrics"]

    @property
    def warnings(self) -> list[dict[str, str]]:
        return self.summary["warnings"]

    @property
    def pareto(self) -> pd.DataFrame | None:
        return self.table("pareto")

    @property
    def setpoints(self) -> pd.DataFrame | None:
        return self.table("setpoints")

    @property
    def leaderboard(self) -> pd.DataFrame | None:
        return self.table("leaderboard")

    @cached_property
    def model(self) -> Predictor:
        return Predictor.load(Path(self.folder))

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.model.predict(frame)

    def _repr_html_(self) -> str | None:
        """In a notebook: what the command line ends with, and the main figures."""
        if "metrics" not in self.summary:  # a check or a suggestion has no report
            return None
        lines = "\n".join(closing_lines(self))
        pictures = (b64encode(file.read_bytes()).decode() for file in sorted(Path(self.folder).glob("figures/*-1.svg")))
        images = "".join(f'<img width="440" alt="Figure" src="data:image/svg+xml;base64,{each}">' for each in pictures)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h3>{escape(self.summary["name"])}</h3>'
            f'<pre style="white-space: pre-wrap">{escape(lines)}</pre>{images}</div>'
        )

    def table(self, name: str) -> pd.DataFrame | None:
        """A CSV file of the results, if this run wrote it."""
        file = f"{name}.csv"
        return read_result_table(Path(self.folder) / file) if file in self.summary["files"] else None


def closing_lines(result: Result) -> Iterator[str]:
    summary = result.summary
    if rows := summary.get("rows"):
        yield _rows(rows)
    for target, scores in summary["metrics"].items():
        beside = ", ".join(
            f"{name} {number(error)}" for name, error in summary["baselines"][target].items() if error is not None
        )
        r2 = "undefined" if scores["r2"] is None else f"{scores['r2']:.3f}"
        yield f"{target}: test RMSE {number(scores['rmse'])}, R² {r2} (baselines: {beside})"
        if scores.get("free_run_rmse"):
            yield f"  with no measurements to correct it, the RMSE is {number(scores['free_run_rmse'])}"
        if scores.get("one_step_rmse"):
            yield f"  one step ahead, from the measured past, it would be {number(scores['one_step_rmse'])}"
    if "effects.csv" in summary["files"]:
        chosen = result.leaderboard.query("status == 'chosen'")["model"].iloc[0]  # type: ignore[union-attr]
        yield f"The factorial search chose {chosen}; see effects.csv and anova.csv."
    for warning in result.warnings[:MOST_WARNINGS]:
        yield f"Warning: {warning['message']}"
    if len(result.warnings) > MOST_WARNINGS:
        yield f"... and {len(result.warnings) - MOST_WARNINGS} more warnings in summary.json"
    for champion in summary.get("champions", [])[:MOST_CHAMPIONS]:
        yield from _champion(champion)
    if scenarios := summary.get("scenarios"):
        statuses = ", ".join(f"{n} {status}" for status, n in Counter(each["status"] for each in scenarios).items())
        yield f"{count(len(scenarios), 'scenario')} ({statuses}): {shortest(result.folder / 'setpoints.csv')}"
    if summary.get("refusal"):
        yield f"No recommendation. {summary['refusal']}"
    yield f"Report: {shortest(result.folder / 'report.html')}"


def check_lines(result: Result) -> Iterator[str]:
    yield _rows(result.summary["rows"])
    if (rejected := result.table("rejected")) is not None:
        for reason, rows in rejected["reason"].value_counts().head(MOST_WARNINGS).items():
            yield f"  {count(rows, 'row')} left out: {reason}"
    yield from [f"Warning: {warning['message']}" for warning in result.warnings] or ["No faults were found."]
    yield f"The table as it was understood: {shortest(result.folder / 'table.csv')}"


def _rows(rows: dict[str, int]) -> str:
    if rows.get("test") and rows["test"] == rows["used"]:
        return f"Rows: {rows['read']:,} read, {rows['used']:,} used, each scored by a model that did not see it"
    return "Rows: " + ", ".join(f"{amount:,} {name}" for name, amount in rows.items())


def shortest(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _champion(champion: dict[str, Any]) -> Iterator[str]:
    at = f" at {assignments(champion['scenario'].items())}" if champion["scenario"] else ""
    label = "" if champion["status"] == "supported" else f" ({champion['status']})"
    moved = dict(champion["decisions"])
    unmoved = {name: moved.pop(name) for name in champion.get("held_decisions", ())}
    yield f"Champion{at}{label}: set {assignments(moved.items())}"
    if held := unmoved | champion["held"]:
        shown = list(held.items()) if len(held) <= MOST_HELD else [item for item in held.items() if item[1]][:MOST_HELD]
        rest = f" ({len(held) - len(shown)} more in the report)" if len(shown) < len(held) else ""
        yield f"  holding {assignments(shown)}{rest}"
    expected = [
        f"{name} {number(value['expected'])} ({number(value['low'])} to {number(value['high'])})"
        for name, value in champion["targets"].items()
    ]
    known = champion["targets"] | champion["decisions"]
    expected += [f"{name} {number(value)}" for name, value in champion["objectives"].items() if name not in known]
    yield f"  expect {', '.join(expected)}"
    yield f"  {champion['gain']['text']}"
    if not champion["scenario"]:  # with scenarios, the rest is left to setpoints.csv and the report
        yield from (f"  {line}" for line in _reasons(champion))


def _reasons(champion: dict[str, Any]) -> Iterator[str]:
    if limits := [limit["text"] for limit in champion["presses_on"]]:
        more = f"; and {len(limits) - MOST_LIMITS} more" if len(limits) > MOST_LIMITS else ""
        yield f"It presses on {'; '.join(limits[:MOST_LIMITS])}{more}."
    yield champion["note"]
    if champion["stability"]:
        others = len(champion["alternatives"])
        yield champion["stability"]["text"] + f" See {count(others, 'other way')} in alternatives.csv." * bool(others)
