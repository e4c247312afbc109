"""What differs between the results of two runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from setpoint.common.captions import Captions
from setpoint.common.credentials import masked
from setpoint.common.wording import number, quoted
from setpoint.results.champions import Champion, moves, scenario_of, settings_of
from setpoint.results.compared_run import ComparedRun
from setpoint.study.captions import matched_captions

ABSENT = "\N{EN DASH}"
_SCORES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "coverage": "coverage"}
_USED_WITH_A_SAVED_MODEL = ("name", "seed", "optimize.", "model.gains", "retrain.accept")
_IN_UNITS = ("rmse", "mae")


@dataclass(frozen=True)
class Difference:
    name: str
    first: str
    second: str
    changed: bool

    def __str__(self) -> str:
        return f"{self.name}: {self.first} -> {self.second}"


@dataclass(frozen=True)
class Changes:
    """From run `a` to run `b`. The lists hold what stayed the same too."""

    a: ComparedRun
    b: ComparedRun

    @cached_property
    def captions(self) -> Captions:
        """B's, and A's where B has none. A column on whose unit they disagree gets none."""
        merged = {key: self.a.summary.get(key, {}) | self.b.summary.get(key, {}) for key in ("labels", "units")}
        merged["units"] = {name: unit for name, unit in merged["units"].items() if name not in self._in_other_units}
        return matched_captions(merged, [*merged["labels"] | merged["units"]])

    @cached_property
    def study(self) -> list[Difference]:
        """A run on a saved model uses only a part of its study. The name comes last, since the titles have it."""
        rows = _side_by_side(_settings(self.a), _settings(self.b))
        if not (self.a.summary["metrics"] and self.b.summary["metrics"]):
            rows = [row for row in rows if row.name.startswith(_USED_WITH_A_SAVED_MODEL)]
        return sorted(rows, key=lambda row: row.name == "name")

    @property
    def data(self) -> list[Difference]:
        return _side_by_side(_data(self.a), _data(self.b))

    @property
    def errors(self) -> list[Difference]:
        return _side_by_side(_errors(self.a, self.captions), _errors(self.b, self.captions))

    @cached_property
    def scenarios(self) -> dict[str, str]:
        """Each one's words by its key. Those that both runs have come first."""
        first, second = self.a.scenarios, self.b.scenarios
        every = sorted((first | second).items(), key=lambda item: not (item[0] in first and item[0] in second))
        return {key: scenario_of(each, self.captions) for key, each in every}

    def advice(self, scenario: str) -> list[Difference]:
        """Held inputs may be hundreds, so only those that differ are listed."""
        old, new = (run.scenarios.get(scenario, {}) for run in (self.a, self.b))
        rows = _side_by_side(_advice(old, self.captions), _advice(new, self.captions))
        if "decisions" not in old or "decisions" not in new:
            return rows
        unmoved = {f"set {self.captions.tagged(name)}" for name in new["decisions"].keys() - moves(old, new).keys()}
        held = _side_by_side(*(_told("hold", point["held"], self.captions) for point in (old, new)))
        return [replace(row, changed=False) if row.name in unmoved else row for row in rows] + changed(held)

    @property
    def recommendation(self) -> list[Difference]:
        """The advice of all scenarios in one list."""
        refusals = ({"refusal": run.summary["refusal"]} if "refusal" in run.summary else {} for run in (self.a, self.b))
        return _side_by_side(*refusals) + [
            replace(row, name=f"{row.name} at {words}" if words else row.name)
            for scenario, words in self.scenarios.items()
            for row in self.advice(scenario)
        ]

    @property
    def same_test_rows(self) -> dict[str, bool | None]:
        """For each target that both runs were tested on. None if either is too old to have recorded its rows."""
        first, second = (run.summary.get("test_digests") for run in (self.a, self.b))
        shared = [target for target in self.a.summary["metrics"] if target in self.b.summary["metrics"]]
        return {target: first[target] == second[target] if first and second else None for target in shared}

    @property
    def cautions(self) -> list[str]:
        """Why the fronts and the advice may not be comparable."""
        a, b, notes = self.a, self.b, []
        shared = [name for name in a.objectives if name in b.objectives]
        if redefined := [name for name in shared if a.objectives[name].formula != b.objectives[name].formula]:
            notes.append(f"The formula of {quoted(redefined)} differs, so its values are not comparable.")
        if self._in_other_units:
            notes.append(f"The runs give {quoted(self._in_other_units)} in different units, and nothing is converted.")
        if a.fronts and b.fronts and not shared:
            notes.append("The runs have no objective in common, so their fronts cannot be overlaid.")
        return notes

    @property
    def _in_other_units(self) -> list[str]:
        first, second = (run.summary.get("units", {}) for run in (self.a, self.b))
        return [name for name, unit in first.items() if second.get(name, unit) != unit]


def changed(rows: list[Difference]) -> list[Difference]:
    return [row for row in rows if row.changed]


def expected_of(champion: Champion) -> dict[str, float]:
    """The objectives and the targets, but no objective that is itself a setting."""
    values = champion["objectives"] | {name: each["expected"] for name, each in champion["targets"].items()}
    return {name: value for name, value in values.items() if name not in champion["decisions"] and value is not None}


def _side_by_side(first: dict[str, str], second: dict[str, str]) -> list[Difference]:
    names = sorted(first | second, key=lambda name: name not in first or name not in second)  # what both have, first
    return [
        Difference(name, first.get(name, ABSENT), second.get(name, ABSENT), first.get(name) != second.get(name))
        for name in names
    ]


def _settings(run: ComparedRun) -> dict[str, str]:
    """With the defaults, so that writing one out is no change."""

    def flat(item: Any, key: str) -> dict[str, str]:
        if isinstance(item, dict) and item:
            return {k: v for name, part in item.items() for k, v in flat(part, f"{key}.{name}").items()}
        if isinstance(item, list) and item and all(isinstance(part, str) for part in item):
            item = quoted(item, most=len(item))
        text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
        return {key[1:]: masked(text)}  # early releases saved secrets

    document = run.study.substance
    if section := document["optimize"]:
        decisions = section["decisions"].items()
        section["decisions"] = {name: each if each != dict.fromkeys(each) else "auto" for name, each in decisions}
    return {key: text for key, text in flat(document, "").items() if text not in ("{}", "[]", "[{}]", "null")}


def _data(run: ComparedRun) -> dict[str, str]:
    rows = {f"rows {name}": f"{amount:,}" for name, amount in run.summary.get("rows", {}).items()}
    return rows | ({"hash": run.summary["data_hash"]} if "data_hash" in run.summary else {})


def _errors(run: ComparedRun, captions: Captions) -> dict[str, str]:
    return {
        f"{captions.label(target)} {title}": captions.amount(target, score) if key in _IN_UNITS else number(score)
        for target, scores in run.summary["metrics"].items()
        for key, title in _SCORES.items()
        if (score := scores.get(key)) is not None
    }


def _advice(point: Champion, captions: Captions) -> dict[str, str]:
    status = {"status": point["status"].replace("_", " ")} if point else {}
    if "decisions" not in point:
        return status
    return _told("set", settings_of(point), captions) | _told("expect", expected_of(point), captions) | status


def _told(verb: str, values: Mapping[str, object], captions: Captions) -> dict[str, str]:
    named = captions.label if verb == "expect" else captions.tagged
    return {f"{verb} {named(name)}": captions.amount(name, value) for name, value in values.items()}
