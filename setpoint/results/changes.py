"""What differs between the results of two runs."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from setpoint.common.credentials import masked
from setpoint.common.errors import InputError
from setpoint.common.wording import assignments, number, quoted
from setpoint.results.result import Result
from setpoint.study.loading import saved_study
from setpoint.study.optimize import Objective
from setpoint.study.schema import Study

STUDY = "study-as-run.yaml"
_SCORES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "coverage": "coverage"}


@dataclass(frozen=True)
class ComparedRun:
    title: str
    summary: dict[str, Any]
    study: Study
    fronts: dict[str, pd.DataFrame]  # by scenario, in words

    @classmethod
    def read(cls, result: Result, address: str) -> "ComparedRun":
        try:
            summary, pareto = result.summary, result.pareto
            title = f"{address} ({summary['name']}, run {summary['run_id'][:8]})"
            fronts = {} if pareto is None else _fronts_by_scenario(pareto, summary["champions"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{address} does not hold the results of `run`, `retrain` or `optimize`.") from None
        return cls(title, summary, saved_study(result.folder / STUDY), fronts)

    @property
    def objectives(self) -> dict[str, Objective]:
        return self.study.optimize.objectives if self.study.optimize and self.fronts else {}


@dataclass(frozen=True)
class Difference:
    name: str
    first: str
    second: str

    def __str__(self) -> str:
        return f"{self.name}: {self.first} -> {self.second}"


def changes(a: ComparedRun, b: ComparedRun) -> dict[str, list[Difference]]:
    views = {"Study": _settings, "Data": _data, "Test errors": _errors, "Recommendation": _recommendation}
    return {subject: _differences(view(a), view(b)) for subject, view in views.items()}


def cautions(a: ComparedRun, b: ComparedRun) -> list[str]:
    """Why the figures may not be comparable."""
    notes = []
    tested = [[run.summary.get(key) for key in ("data_hash", "rows", "split")] + [run.study.seed] for run in (a, b)]
    if a.summary["metrics"] and b.summary["metrics"] and tested[0] != tested[1]:
        notes.append("The data, the split or the seed differ, so the errors may be measured on different rows.")
    shared = [name for name in a.objectives if name in b.objectives]
    if redefined := [name for name in shared if a.objectives[name].formula != b.objectives[name].formula]:
        notes.append(f"The formula of {quoted(redefined)} differs, so its values are not comparable.")
    if a.fronts and b.fronts and not shared:
        notes.append("The runs have no objective in common, so their fronts cannot be overlaid.")
    return notes


def _fronts_by_scenario(pareto: pd.DataFrame, champions: list[dict[str, Any]]) -> dict[str, pd.DataFrame]:
    """pareto.csv holds the scenarios in the order of their champions."""
    columns = list(champions[0]["scenario"])
    fronts = [rows for _, rows in pareto.groupby(columns, sort=False, dropna=False)] if columns else [pareto]
    return dict(zip(dict.fromkeys(map(_scenario, champions)), fronts, strict=True))


def _differences(first: dict[str, str], second: dict[str, str]) -> list[Difference]:
    pairs = [Difference(name, first.get(name, "–"), second.get(name, "–")) for name in first | second]
    pairs.sort(key=lambda pair: pair.name not in first or pair.name not in second)  # what both have comes first
    return [pair for pair in pairs if pair.first != pair.second]


def _settings(run: ComparedRun) -> dict[str, str]:
    """With the defaults, so that writing one out is no change."""

    def flat(item: Any, key: str) -> dict[str, str]:
        if isinstance(item, dict) and item:
            return {k: v for name, part in item.items() for k, v in flat(part, f"{key}.{name}").items()}
        text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
        return {key[1:]: masked(text)}  # early releases saved secrets

    document = run.study.model_dump(mode="json", exclude_none=True)
    if section := document.get("optimize"):
        section["decisions"] = {name: given or "auto" for name, given in section["decisions"].items()}
    return {key: text for key, text in flat(document, "").items() if text not in ("{}", "[]", "[{}]")}


def _data(run: ComparedRun) -> dict[str, str]:
    rows = {f"rows {name}": f"{amount:,}" for name, amount in run.summary.get("rows", {}).items()}
    return ({"hash": run.summary["data_hash"]} if "data_hash" in run.summary else {}) | rows


def _errors(run: ComparedRun) -> dict[str, str]:
    return {
        f"{target} {title}": number(scores[key])
        for target, scores in run.summary["metrics"].items()
        for key, title in _SCORES.items()
        if scores.get(key) is not None
    }


def _recommendation(run: ComparedRun) -> dict[str, str]:
    values = {"refusal": run.summary["refusal"]} if run.summary.get("refusal") else {}
    for champion in run.summary.get("champions", []):
        at = f" at {_scenario(champion)}" if champion["scenario"] else ""
        expected = champion["objectives"] | {name: each["expected"] for name, each in champion["targets"].items()}
        for verb, part in (("set", champion["decisions"]), ("expect", expected), ("hold", champion["held"])):
            values |= {f"{verb} {name}{at}": number(value) for name, value in part.items()}
        values[f"status{at}"] = champion["status"]
    return values


def _scenario(champion: dict[str, Any]) -> str:
    values = sorted(champion["scenario"].items())
    # In full: two scenarios may differ only past the digits that are usually shown.
    return assignments((name, value if isinstance(value, str) else f"{value:.12g}") for name, value in values)
