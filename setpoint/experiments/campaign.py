"""What a round starts from: the runs that each scenario allows, the surrogate, and the results to improve on."""

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.common.wording import assignments, quoted
from setpoint.decision.problem.spec import Scenario
from setpoint.experiments.acquisition import Baseline
from setpoint.experiments.observations import Observations
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.surrogate import Surrogate
from setpoint.experiments.taken import TakenSettings

_FEWEST_MEASURED = 4  # the priors carry a model from here on
_WEAK_R2, _CANDIDATES = 0.3, 1024


class Campaign:
    def __init__(self, observations: Observations, size: int, rng: np.random.Generator) -> None:
        self.observations, self.spec, self.taken = observations, observations.spec, TakenSettings(observations)
        self.findings: list[Finding] = []
        self.spaces = self._spaces(size, rng)
        spread = np.vstack([raw[: _CANDIDATES // len(self.spaces)] for _, raw in self.spaces])
        surrogate = self.surrogate = self._fit_surrogate(spread, rng)
        self.baselines = [Baseline.of(*each, surrogate, self.taken, rng) if surrogate else None for each in self.spaces]
        if weak := [
            name for name in self.spec.objective_targets if surrogate and surrogate.targets[name].r2 < _WEAK_R2
        ]:
            self._warn("weak_model", f"The data say little about {quoted(weak)} yet, so the runs mostly explore.")

    def sharing(
        self, scenario: Scenario, allowed: np.ndarray, shared: dict[int, float], rng: np.random.Generator
    ) -> tuple[DesignSpace, np.ndarray]:
        """The runs that have these values. If a new draw misses a narrow region, those already found stand."""
        space = self._space(scenario, shared)
        known = allowed[(allowed[:, list(shared)] == list(shared.values())).all(axis=1)]
        return space, drawn if len(drawn := space.draw(rng)) else known

    def _space(self, scenario: Scenario, shared: dict[int, float]) -> DesignSpace:
        listed = self.observations.candidates
        return DesignSpace(self.spec, scenario, listed.rows(self.spec, scenario) if listed else None, shared)

    def _spaces(self, size: int, rng: np.random.Generator) -> list[tuple[DesignSpace, np.ndarray]]:
        """Each with its allowed runs. The scenarios with the fewest runs so far come first."""
        scenarios, taken, spaces, closed = self.spec.scenarios, self.taken, [], []
        rows = np.array([each.row for each in scenarios])
        nearest = taken.distances(taken.runs, rows, scenarios[0].columns).argmin(axis=1)
        for place in np.argsort(np.bincount(nearest, minlength=len(scenarios)), kind="stable"):
            space = self._space(scenarios[place], {})
            if len(allowed := space.draw(rng)):
                spaces.append((space, allowed))
            else:
                closed.append(assignments(space.scenario.given.items()))
            if len(spaces) == size:
                break
        run = f"run of {listed.table.label}" if (listed := self.observations.candidates) else "run"
        if not spaces:
            rules = f" that meets {quoted(space.input_constraints)}" if space.input_constraints else " that can be set"
            raise InputError(f"optimize: no {run} was found within the decisions' bounds{rules}.")
        if closed:
            self._warn("scenario_impossible", f"No {run} within the bounds meets the constraints at {quoted(closed)}.")
        return spaces

    def _fit_surrogate(self, candidates: np.ndarray, rng: np.random.Generator) -> Surrogate | None:
        used = {name: self.observations.y[:, self.spec.targets.index(name)] for name in self.spec.targets_used()}
        used = {name: y[np.isfinite(y)] for name, y in used.items()}
        if short := [name for name, y in used.items() if len(y) < _FEWEST_MEASURED]:
            why = f"A model needs {_FEWEST_MEASURED} measurements of {quoted(short)}"
        elif not any(np.ptp(y) for y in used.values()):
            why = "No target that the objectives or limits rest on has varied"
        else:
            return Surrogate(self.observations, candidates, rng)
        unchecked = self.spec.limits_on_targets
        risk = f" Any of them may break {quoted(unchecked)}." if unchecked else ""
        self._warn("no_model", f"{why}, so the runs only fill the space.{risk}")
        return None

    def _warn(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, message))
