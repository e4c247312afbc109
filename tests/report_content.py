"""Made-up content for the report's tests."""

from dataclasses import replace

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding
from setpoint.decision.explanation.active_constraints import ActiveConstraint
from setpoint.decision.explanation.alternatives import Alternative
from setpoint.decision.explanation.benefit import Benefit
from setpoint.decision.explanation.choices import Choices
from setpoint.decision.explanation.nearby_rows import NearbyRows, RealRow
from setpoint.decision.explanation.recommendation import Expectation, Recommendation
from setpoint.decision.ranking.ranked import Stability
from setpoint.report.content import Content, Curve, FrontView, ObjectiveView, TargetView
from setpoint.report.data_section import DataView
from setpoint.training.local_effects import LocalEffect


def make_champion(scenario, decisions, objectives, words="as reasoned"):
    target, expected = next(iter(objectives.items()))
    return Recommendation(
        scenario=scenario,
        decisions=decisions,
        rounded={name: round(value, 1) for name, value in decisions.items()},
        targets={target: Expectation(expected, 81.25, 92.75)},
        objectives=objectives,
        status="supported",
        note=words,
        support=NearbyRows(12, 3, {target: 2.5}),
        held={},
        benefit=Benefit("typical", decisions, [], {}, words),
        active_constraints=[ActiveConstraint("constraint", words, words)],
        stability=Stability(1.0, 0.9, words),
        alternatives=[Alternative(1, decisions, objectives, objectives, words)],
        nearest=[RealRow(words, 17, 0.1, scenario | decisions, {target: 80.0})],
    )


def make_choices(rows, decisions, objectives):
    around = {name: np.add.outer([-2, 2], rows[name].to_numpy()) for name in objectives}
    return Choices(
        settings={name: rows[name].round(1).to_numpy() for name in decisions},
        spans=np.full(len(decisions), 90.0),
        intervals={objectives[0]: around[objectives[0]]},
        margins=around,
        costs=rows[list(objectives)].to_numpy() * [-1, *[1] * (len(objectives) - 1)],
        weights=np.full(len(objectives), 1 / len(objectives)),
        thresholds=np.outer([1, 5, np.inf], np.ones(len(objectives))),
    )


def make_front(objectives=("X", "productivity", "cost"), decisions=("V", "K", "T", "WV"), scenarios=0, size=200):
    rng = np.random.default_rng(0)
    count = size * max(scenarios, 1)
    table = pd.DataFrame({name: rng.uniform(1, 90, count) for name in [*decisions, *objectives]})
    table["rank"] = np.arange(count) % size + 1
    table["score"] = -table["rank"] / size
    table["load"] = np.arange(count) // size * 100.0
    target = objectives[0]
    parts = (["load"] if scenarios else [], decisions, objectives)
    firsts = table[table["rank"] == 1].to_dict("records")
    champions = [make_champion(*({name: row[name] for name in part} for part in parts), target) for row in firsts]
    return FrontView(
        points=[rows for _, rows in table.groupby("load")],
        champions=champions,
        choices=[make_choices(rows, decisions, objectives) for _, rows in table.groupby("load")],
        decisions=list(decisions),
        targets=[target],
        objectives=[ObjectiveView(name, "min" if index else "max") for index, name in enumerate(objectives)],
        held={"P": 1.0, "support": "silica"},
        thresholds=pd.DataFrame(
            {
                "objective": objectives,
                "weight": 1 / len(objectives),
                "indifference": 1.0,
                "preference": 5.0,
                "veto": 10.0,
            }
        ),
    )


def make_target(name="X", rows=400, stamps=False):
    rng = np.random.default_rng(0)
    predicted = 50 + 40 * np.sin(np.arange(rows) / 15)
    predictions = pd.DataFrame(
        {
            "part": np.where(np.arange(rows) < 0.6 * rows, "validation", "test"),
            "position": pd.date_range("2024", periods=rows, freq="min", tz="Europe/Oslo") if stamps else range(rows),
            "measured": predicted + rng.normal(0, 3, rows),
            "predicted": predicted,
            "low": predicted - 5,
            "high": predicted + 5,
        }
    )
    metrics = {"rmse": 3.125, "mae": 2.4, "r2": 0.98, "coverage": 0.91}
    return TargetView(name, metrics, {"mean": 28.5, "linear": 19.75}, predictions)


def make_effects(names, targets=1):
    values = np.linspace(0, 1, 5)
    return [LocalEffect(name, values, np.outer(values**n, np.ones(targets))) for n, name in enumerate(names, 1)]


def make_content(**changes):
    falling = 1 / np.arange(1, 2001) + 0.01
    content = Content(
        name="catalyst",
        warnings=[Finding("at_bound", "WV sits at its lowest allowed value.")],
        front=make_front(),
        targets=[make_target()],
        ordered=False,
        curves=[Curve(f"member {number}", falling * number, falling * number + 0.01) for number in range(1, 6)],
        leaderboard=pd.DataFrame({"model": ["mlp", "linear"], "rmse": [3.2, 19.0], "seconds": [1.5, np.nan]}),
        data=DataView({"read": 1000, "used": 990}, {}, {}),
        split="A fifth of the rows were kept for the test.",
        sections=[],
        reproduce={"command": "setpoint run study.yaml"},
    )
    return replace(content, **changes)
