"""The whole batch: which scenario gets each run, and for what purpose it is chosen."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.common.wording import assignments, count, quoted
from setpoint.data.quality.steps import FEWEST_ROWS
from setpoint.decision.problem.spec import Scenario
from setpoint.experiments.acquisition import AcquisitionSearch, TakenSettings, space_filling
from setpoint.experiments.observations import Observations
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.surrogate import Surrogate

IMPROVEMENT, NEW_CATEGORY, FILL, REPEAT = "gain", "new_category", "space_filling", "repeat"
_WEAK_R2, _CANDIDATES = 0.3, 1024


@dataclass(frozen=True)
class PlannedRun:
    row: np.ndarray
    scenario: Scenario
    purpose: str
    improvement: float | None = None  # expected, as a share of the hypervolume


class Batch:
    def __init__(self, observations: Observations, size: int, rng: np.random.Generator) -> None:
        self.spec, self.size, self.rng = observations.spec, size, rng
        self.taken = TakenSettings(observations)
        self.findings: list[Finding] = []
        self.runs: list[PlannedRun] = []
        spaces = self._spaces()
        self.surrogate = self._fit_surrogate(
            observations, np.vstack([raw[: _CANDIDATES // len(spaces)] for _, raw in spaces])
        )
        self.weak = self._is_weak()
        with_room = spaces
        while with_room and len(self.runs) < size:  # what one scenario has no room for goes to the others
            with_room = [
                each for place, each in enumerate(with_room) if self._fill_scenario(*each, len(with_room) - place)
            ]
        self._repeat(spaces)

    def _spaces(self) -> list[tuple[DesignSpace, np.ndarray]]:
        """Each with its allowed runs. The scenarios with the fewest runs so far come first."""
        scenarios, taken, spaces, closed = self.spec.scenarios, self.taken, [], []
        rows = np.array([each.row for each in scenarios])
        nearest = taken.distances(taken.runs, rows, scenarios[0].columns).argmin(axis=1)
        for place in np.argsort(np.bincount(nearest, minlength=len(scenarios)), kind="stable"):
            space = DesignSpace(self.spec, scenarios[place])
            if len(allowed := space.draw(self.rng)):
                spaces.append((space, allowed))
            else:
                closed.append(assignments(space.scenario.given.items()))
            if len(spaces) == self.size:
                break
        if not spaces:
            rules = f" that meets {quoted(space.input_constraints)}" if space.input_constraints else " that can be set"
            raise InputError(f"optimize: no run was found within the decisions' bounds{rules}.")
        if closed:
            self._warn("scenario_impossible", f"No run within the bounds meets the constraints at {quoted(closed)}.")
        return spaces

    def _fit_surrogate(self, observations: Observations, candidates: np.ndarray) -> Surrogate | None:
        used = {name: observations.y[:, self.spec.targets.index(name)] for name in self.spec.targets_used()}
        used = {name: y[np.isfinite(y)] for name, y in used.items()}
        if short := [name for name, y in used.items() if len(y) < FEWEST_ROWS]:
            why = f"A model needs {FEWEST_ROWS} measurements of {quoted(short)}"
        elif not any(np.ptp(y) for y in used.values()):
            why = "No target that the objectives or limits rest on has varied"
        else:
            return Surrogate(observations, candidates, self.rng)
        unchecked = self.spec.limits_on_targets
        risk = f" Any of them may break {quoted(unchecked)}." if unchecked else ""
        self._warn("no_model", f"{why}, so the runs only fill the space.{risk}")
        return None

    def _is_weak(self) -> bool:
        aims = self.spec.objective_targets
        if weak := [name for name in aims if self.surrogate and self.surrogate.targets[name].r2 < _WEAK_R2]:
            self._warn("weak_model", f"The data say little about {quoted(weak)} yet, so half the runs fill the space.")
        return bool(weak)

    def _fill_scenario(self, space: DesignSpace, allowed: np.ndarray, sharing: int) -> bool:
        """Add this scenario's share of the runs that are left. False if its settings ran out."""
        search = None
        for _ in range(-(-(self.size - len(self.runs)) // sharing)):
            if not len(untaken := allowed[self.taken.repeats(allowed) == 0]):
                return False
            if self.surrogate and not search:
                search = AcquisitionSearch(space, untaken, self.surrogate, self.taken, self.rng)
            self._add(run := self._next(space.scenario, untaken, search))
            if search:
                search.add(run.row)
        return True

    def _next(self, scenario: Scenario, untaken: np.ndarray, search: AcquisitionSearch | None) -> PlannedRun:
        if not search:
            return PlannedRun(space_filling(untaken[:_CANDIDATES], self.taken), scenario, FILL)
        # The surrogate cannot predict a category that was never run, so each gets a run, up to half of the batch.
        new = untaken[self.taken.untried(untaken)]
        if len(new) and 2 * sum(run.purpose == NEW_CATEGORY for run in self.runs) < self.size:
            best = search.most_promising(untried=True)
            return PlannedRun(best[0] if best else space_filling(new[:_CANDIDATES], self.taken), scenario, NEW_CATEGORY)
        if not (self.weak and len(self.runs) % 2) and (best := search.most_promising(untried=False)):
            return PlannedRun(best[0], scenario, IMPROVEMENT, best[1])
        return PlannedRun(space_filling(search.within_limits(untaken[:_CANDIDATES]), self.taken), scenario, FILL)

    def _repeat(self, spaces: list[tuple[DesignSpace, np.ndarray]]) -> None:
        if not (left := self.size - len(self.runs)):
            return
        self._warn("space_exhausted", f"Every allowed setting is taken, so the sheet has {count(left, 'repeat')}.")
        scenarios = [space.scenario for space, allowed in spaces for _ in allowed]
        raw = np.vstack([allowed for _, allowed in spaces])
        feasibility = self.surrogate.feasibility(raw, self.rng) if self.surrogate else np.ones(len(raw))
        for _ in range(left):
            place = np.where(feasibility >= feasibility.max() / 2, self.taken.repeats(raw), np.inf).argmin()
            self._add(PlannedRun(raw[place], scenarios[place], REPEAT))

    def _add(self, run: PlannedRun) -> None:
        self.runs.append(run)
        self.taken.add(run.row)

    def _warn(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))
