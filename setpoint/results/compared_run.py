"""What `compare` reads of one run's results."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.errors import InputError
from setpoint.results.champions import Champion, scenario_of
from setpoint.results.result import Result
from setpoint.study.loading import saved_study
from setpoint.study.optimize import Objective
from setpoint.study.schema import Study

STUDY = "study-as-run.yaml"


@dataclass(frozen=True)
class ComparedRun:
    title: str
    summary: dict[str, Any]
    study: Study
    fronts: dict[str, pd.DataFrame]  # by `scenario_key`

    @classmethod
    def read(cls, result: Result, address: str) -> "ComparedRun":
        try:
            summary, pareto = result.summary, result.pareto
            title = f"{address} ({summary['name']}, run {summary['run_id'][:8]})"
            fronts = {} if pareto is None else _fronts_by_scenario(pareto, summary["champions"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{address} does not hold the results of `run`, `retrain` or `optimize`.") from None
        if "metrics" not in summary:
            raise InputError(f"{address} holds neither a model nor advice, so there is nothing to compare.")
        return cls(title, summary, saved_study(result.folder / STUDY), fronts)

    @property
    def objectives(self) -> dict[str, Objective]:
        return self.study.optimize.objectives if self.study.optimize and self.fronts else {}

    @property
    def champions(self) -> dict[str, Champion]:
        return {scenario_key(each): each for each in self.summary.get("champions", [])}

    @property
    def scenarios(self) -> dict[str, Champion]:
        """Those without a champion too, which have only their `scenario` and `status`."""
        return {scenario_key(each): each for each in self.summary.get("scenarios", [])} | self.champions


def scenario_key(champion: Champion) -> str:
    """The same in any run, whatever its labels and the order of its columns."""
    return scenario_of({"scenario": dict(sorted(champion["scenario"].items()))}, Captions())


def _fronts_by_scenario(pareto: pd.DataFrame, champions: list[Champion]) -> dict[str, pd.DataFrame]:
    """pareto.csv holds the scenarios in the order of their champions."""
    columns = list(champions[0]["scenario"])
    fronts = [rows for _, rows in pareto.groupby(columns, sort=False, dropna=False)] if columns else [pareto]
    return dict(zip(dict.fromkeys(map(scenario_key, champions)), fronts, strict=True))
