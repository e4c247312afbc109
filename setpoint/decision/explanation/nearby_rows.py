"""The real rows behind an operating point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.common.wording import number
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import Scenario
from setpoint.study.optimize import Value

_NEAREST = 5
_SHORTLIST = 200
_FEWEST_ERRORS = 3
_TOLERANCE = 0.05  # of an input's range


@dataclass(frozen=True)
class NearbyRows:
    rows: int  # near the point, in its decisions and scenario
    test_rows: int  # of those
    errors: dict[str, float]  # each target's RMSE on those rows while they were held out; NaN if they are too few


@dataclass(frozen=True)
class RealRow:
    file: str | None
    row: int | None
    distance: float  # in standard deviations an input
    inputs: dict[str, Value]
    targets: dict[str, float]  # as measured


@dataclass(frozen=True)
class RowFinder:
    """Finds rows of the model's sample by their distance in the decisions and the scenario's inputs."""

    problem: Problem

    def near_point(self, row: np.ndarray) -> NearbyRows:
        return self._summarise(self.problem.support.near(row))

    def near_scenario(self, scenario: Scenario) -> NearbyRows:
        """For a scenario without a point: the rows that have about its conditions, whatever their decisions."""
        plant, columns = self.problem.plant, scenario.columns
        gaps = np.abs(plant.sample.raw[:, columns] - scenario.row[columns])
        covered = not plant.domain.beyond_range(scenario.row[None])[0, columns].any()
        return self._summarise((gaps <= self._tolerance[columns]).all(axis=1) & covered)

    def beyond_test_rows(self, scenario: Scenario) -> str:
        """Where the test rows stop short of the scenario, in words, or ""."""
        raw, gaps = self.problem.plant.sample.raw[self.tested], []
        for name, column in zip(scenario.given, scenario.columns, strict=True):
            if name in self.problem.spec.columns.levels or not np.isfinite(raw[:, column]).any():
                continue
            low, high = np.nanmin(raw[:, column]), np.nanmax(raw[:, column])
            if not low - self._tolerance[column] <= scenario.row[column] <= high + self._tolerance[column]:
                gaps.append(f"{name} from {number(low)} to {number(high)}")
        return f"The test rows have only {' and '.join(gaps)}." if gaps else ""

    def nearest(self, row: np.ndarray) -> list[RealRow]:
        """The decisions and the scenario weigh as much as all inputs together, lest many held inputs dominate."""
        support, plant = self.problem.support, self.problem.plant
        sample, columns = plant.sample, plant.columns
        own = np.mean((self._encoded - support.encoder(row[None, support.columns])) ** 2, axis=1)
        own += np.isnan(sample.raw[:, support.columns]).mean(axis=1)  # a gap is filled, and must not pass for a match
        short = np.argsort(own, kind="stable")[:_SHORTLIST]
        whole = plant.neighbour_distance.encoder(columns.to_inputs(np.vstack([row, sample.raw[short]])))
        distances = np.sqrt((own[short] + np.mean((whole[1:] - whole[0]) ** 2, axis=1)) / 2)
        found = []
        for best in np.argsort(distances, kind="stable")[:_NEAREST]:
            place = short[best]
            inputs = {name: values[0] for name, values in columns.named(sample.raw[place, None]).items()}
            targets = dict(zip(plant.targets, sample.y[place].tolist(), strict=True))
            file, line = sample.place_of(place)
            found.append(RealRow(file, line, distances[best], inputs, targets))
        return found

    @cached_property
    def tested(self) -> np.ndarray:
        sample = self.problem.plant.sample
        return sample.tested if len(sample.tested) else np.zeros(len(sample.raw), bool)

    @cached_property
    def _encoded(self) -> np.ndarray:
        support = self.problem.support
        return support.encoder(self.problem.plant.sample.raw[:, support.columns])

    @cached_property
    def _tolerance(self) -> np.ndarray:
        plant = self.problem.plant
        return np.where(plant.columns.text_sources, 0, _TOLERANCE * np.ptp(plant.domain.box, axis=0))

    def _summarise(self, near: np.ndarray) -> NearbyRows:
        plant = self.problem.plant
        errors = dict.fromkeys(plant.targets, np.nan)
        if plant.sample.errors.size:
            for target, misses in zip(plant.targets, plant.sample.errors[near].T, strict=True):
                if np.isfinite(misses).sum() >= _FEWEST_ERRORS:
                    errors[target] = float(np.sqrt(np.nanmean(misses**2)))
        return NearbyRows(int(near.sum()), int((near & self.tested).sum()), errors)
