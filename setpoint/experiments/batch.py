"""The whole batch: which scenario gets each run, and for what purpose it is chosen."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.common.wording import assignments, count, quoted
from setpoint.data.cleaning import FEWEST_ROWS
from setpoint.decision.problem.spec import Scenario
from setpoint.experiments.acquisition import AcquisitionSearch, TakenSettings, emptiest
from setpoint.experiments.observations import Observations
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.surrogate import Surrogate

GAIN, NEW_CATEGORY, FILL, REPEAT = "gain", "new_category", "space_filling", "repeat"
_WEAK_R2, _CANDIDATES = 0.3, 1024


@dataclass(frozen=True)
class PlannedRun:
    row: np.ndarray
    scenario: Scenario
    purpose: str
    gain: float | None = None  # expected, as a share of the hypervolume


class Batch:
    def __init__(self, observations: Observations, size: int, rng: np.random.Generator) -> None:
        self.spec, self.size, self.rng = observations.spec, size, rng
        self.ledger = TakenSettings(observations)
        self.findings: list[Finding] = []
        self.runs: list[PlannedRun] = []
        spaces = self._spaces()
        self.surrogate = self._belief(observations, np.vstack([raw[: _CANDIDATES // len(spaces)] for _, raw in spaces]))
        self.weak = self._is_weak()
        with_room = spaces
        while with_room and len(self.runs) < size:  # what one scenario has no room for goes to the others
            with_room = [each for place, each in enumerate(with_room) if self._share(*each, len(with_room) - place)]
        self._repeat(spaces)

    def _spaces(self) -> list[tuple[DesignSpace, np.ndarray]]:
        """Each with its allowed runs. The scenarios with the fewest runs so far come first."""
        scenarios, ledger, spaces, closed = self.spec.scenarios, self.ledger, [], []
        nearest = ledger.distances(ledger.runs, np.array([each.row for each in scenarios]), ledger.given).argmin(axis=1)
        for place in np.argsort(np.bincount(nearest, minlength=len(scenarios)), kind="stable"):
            space = DesignSpace(self.spec, scenarios[place])
            if len(allowed := space.draw(self.rng)):
                spaces.append((space, allowed))
            else:
                closed.append(assignments(space.scenario.given.items()))
            if len(spaces) == self.size:
                break
        if not spaces:
            rules = f" that meets {quoted(space.rules)}" if space.rules else " that can be set"
            raise InputError(f"optimize: no run was found within the decisions' bounds{rules}.")
        if closed:
            self._note("scenario_impossible", f"No run within the bounds meets the constraints at {quoted(closed)}.")
        return spaces

    def _belief(self, observations: Observations, candidates: np.ndarray) -> Surrogate | None:
        used = {name: observations.y[:, self.spec.targets.index(name)] for name in self.spec.targets_used()}
        used = {name: y[np.isfinite(y)] for name, y in used.items()}
        if short := [name for name, y in used.items() if len(y) < FEWEST_ROWS]:
            why = f"A model needs {FEWEST_ROWS} measurements of {quoted(short)}"
        elif not any(np.ptp(y) for y in used.values()):
            why = "No target that the objectives or limits rest on has varied"
        else:
            return Surrogate(observations, candidates, self.rng)
        unchecked = [text for text in self.spec.section.constraints if self.spec.targets_used([text])]
        risk = f" Any of them may break {quoted(unchecked)}." if unchecked else ""
        self._note("no_model", f"{why}, so the runs only fill the space.{risk}")
        return None

    def _is_weak(self) -> bool:
        aims = self.spec.targets_used([f"`{name}`" for name in self.spec.objectives])
        if weak := [name for name in aims if self.surrogate and self.surrogate.targets[name].r2 < _WEAK_R2]:
            self._note("weak_model", f"The data say little about {quoted(weak)} yet, so half the runs fill the space.")
        return bool(weak)

    def _share(self, space: DesignSpace, allowed: np.ndarray, sharing: int) -> bool:
        """Add this scenario's share of the runs that are left. False if its settings ran out."""
        search = None
        for _ in range(-(-(self.size - len(self.runs)) // sharing)):
            if not len(fresh := allowed[self.ledger.repeats(allowed) == 0]):
                return False
            if self.surrogate and not search:
                search = AcquisitionSearch(space, fresh, self.surrogate, self.ledger, self.rng)
            self._add(run := self._next(space.scenario, fresh, search))
            if search:
                search.count(run.row)
        return True

    def _next(self, scenario: Scenario, fresh: np.ndarray, search: AcquisitionSearch | None) -> PlannedRun:
        if not search:
            return PlannedRun(emptiest(fresh[:_CANDIDATES], self.ledger), scenario, FILL)
        # No model can speak for a category that was never run, so each gets a run, up to half of the batch.
        new = fresh[self.ledger.untried(fresh)]
        if len(new) and 2 * sum(run.purpose == NEW_CATEGORY for run in self.runs) < self.size:
            best = search.most_promising(untried=True)
            return PlannedRun(best[0] if best else emptiest(new[:_CANDIDATES], self.ledger), scenario, NEW_CATEGORY)
        if not (self.weak and len(self.runs) % 2) and (best := search.most_promising(untried=False)):
            return PlannedRun(best[0], scenario, GAIN, best[1])
        return PlannedRun(emptiest(search.within_limits(fresh[:_CANDIDATES]), self.ledger), scenario, FILL)

    def _repeat(self, spaces: list[tuple[DesignSpace, np.ndarray]]) -> None:
        if not (left := self.size - len(self.runs)):
            return
        self._note("space_exhausted", f"Every allowed setting is taken, so the sheet has {count(left, 'repeat')}.")
        scenarios = [space.scenario for space, allowed in spaces for _ in allowed]
        raw = np.vstack([allowed for _, allowed in spaces])
        chance = self.surrogate.chance(raw, self.rng) if self.surrogate else np.ones(len(raw))
        for _ in range(left):
            place = np.where(chance >= chance.max() / 2, self.ledger.repeats(raw), np.inf).argmin()
            self._add(PlannedRun(raw[place], scenarios[place], REPEAT))

    def _add(self, run: PlannedRun) -> None:
        self.runs.append(run)
        self.ledger.add(run.row)

    def _note(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))
