"""A front as picker.js takes it. Every value arrives as the text to show, so the page rounds nothing."""

import json
from typing import Any

import numpy as np

from setpoint.common.captions import Captions
from setpoint.common.wording import beside_limits, exact
from setpoint.report.content import FrontView
from setpoint.report.front_figures import BANDS


def front_json(front: FrontView, scenario: int, captions: Captions) -> str:
    choices, given = front.choices[scenario], front.champions[scenario].scenario
    settings = [
        {"values": list(map(exact, values)), "isCategory": values.dtype.kind not in "iuf", "span": span}
        | _naming(name, captions)
        for (name, values), span in zip(choices.settings.items(), choices.spans, strict=True)
    ]
    document = {
        "given": [{"value": exact(value)} | _naming(name, captions) for name, value in given.items()],
        "settings": settings,
        "outcomes": [_outcome(front, scenario, name) | _naming(name, captions) for name in front.outcomes],
        "objectives": [
            {"name": each.name, "costs": costs.tolist(), "weight": weight, "thresholds": _thresholds(own)}
            for each, costs, weight, own in zip(
                front.objectives, choices.costs.T, choices.weights, choices.thresholds.T, strict=True
            )
        ],
        "bands": [[end, colour] for end, _, colour in BANDS],
    }
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def _thresholds(own: np.ndarray) -> list[float]:
    """JSON has no infinity, which a veto may be."""
    return np.minimum(own, np.finfo(float).max).tolist()


def _naming(name: str, captions: Captions) -> dict[str, str]:
    return {"name": name, "title": captions.title(name), "unit": captions.units.get(name, "")}


def _outcome(front: FrontView, scenario: int, name: str) -> dict[str, Any]:
    choices, marks = front.choices[scenario], list(filter(np.isfinite, front.limits.get(name, ())))

    def texts(values: np.ndarray) -> list[str]:
        return [beside_limits(value, marks) for value in values.tolist()]

    column: dict[str, Any] = {"values": texts(front.points[scenario][name].to_numpy())}
    column |= zip(("least", "most"), map(texts, choices.margins[name]), strict=True)
    if name in choices.intervals:
        column |= zip(("low", "high"), map(texts, choices.intervals[name]), strict=True)
    return column
