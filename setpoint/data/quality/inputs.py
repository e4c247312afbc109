"""Inputs that a model should not be given: target leaks and clocks. Both are judged on a sample of rows."""

from functools import cached_property

import numpy as np
import pandas as pd

from setpoint.common.signals import is_smooth, sample_positions
from setpoint.common.wording import quoted
from setpoint.data.quality import times
from setpoint.data.quality.checks import Faults, Rows, numeric_columns
from setpoint.data.quality.leaks import PREDICTS, CrossValidation, is_set_point, leaks

SAMPLE, LAGS, MOST_LAGGED = 1000, (4, 15), 30


class InputScreen:
    """A fault has the `kind` of column that the input is taken for, and whether the target's prediction `needed` it."""

    def __init__(self, frame: pd.DataFrame, rows: Rows, inputs: list[str], targets: list[str], ordered: bool) -> None:
        self.frame, self.rows, self.inputs, self.ordered = frame, rows, inputs, ordered
        self.numeric, self.targets = numeric_columns(frame, inputs), numeric_columns(frame, targets)
        kinds = {name: times.clock_kind(values[rows]) for name, values in self.numeric.items()}
        self.clock_kinds = {name: kind for name, kind in kinds.items() if kind}
        self.others = [place for place, name in enumerate(inputs) if name not in self.clock_kinds]

    def leaks(self, derived: list[str]) -> Faults:
        """The study's `derived` columns were already checked not to read a target."""
        names, faults = self.inputs, {}
        candidates = [place for place in self.others if names[place] in self.numeric and names[place] not in derived]
        for target, (folds, y) in self._samples.items():
            for leak in leaks(folds, y, candidates, self.others):
                name = names[leak.column]
                if not leak.partners and is_set_point(self.numeric[name][self.rows], self.targets[target][self.rows]):
                    continue
                partners = quoted(names[place] for place in leak.partners)
                kind = f"computable from '{target}' and {partners}" if partners else f"'{target}' in another form"
                if leak.dispensable or name not in faults:
                    faults[name] = {"kind": kind, "needed": not leak.dispensable}
        return faults

    def clocks(self, leaks: list[str]) -> Faults:
        """A clock is needed if the other inputs, without the `leaks`, do not predict the targets."""
        if not (self.clock_kinds and self._samples):
            return {}
        others = [place for place in self.others if self.inputs[place] not in leaks]
        fits = [(folds, y, folds.residuals(others, y)) for folds, y in self._samples.values()]
        scores = [1 - np.mean(residuals**2) / y.var() for _, y, residuals in fits if y.var()]
        needed = not (scores and np.mean(np.maximum(scores, 0)) > PREDICTS)

        def is_design_factor(name: str) -> bool:
            """A rising column that explains the others' residuals is a factor that the rows were sorted by."""
            if self.ordered or self.clock_kinds[name] != times.COUNTER:
                return False
            if self._sequential and not times.looks_sorted(self.numeric[name][self.rows]):
                return False
            return any(_explains(folds.x[:, self.inputs.index(name)], residuals) for folds, _, residuals in fits)

        kinds = self.clock_kinds.items()
        return {name: {"kind": kind, "needed": needed} for name, kind in kinds if not is_design_factor(name)}

    @cached_property
    def _sequential(self) -> bool:
        smooth = [is_smooth(values) for name, values in self.numeric.items() if name not in self.clock_kinds]
        return self.ordered or sum(smooth) > len(smooth) / 2

    @cached_property
    def _samples(self) -> dict[str, tuple[CrossValidation, np.ndarray]]:
        """For each target, the inputs and its values in some of its measured rows."""
        samples, positions = {}, np.arange(len(self.frame))[self.rows]
        for name, values in self.targets.items():
            if len(measured := positions[np.isfinite(values[self.rows])]) > 2:
                chosen = measured[sample_positions(len(measured), SAMPLE)]
                samples[name] = self._cross_validation(chosen), values[chosen]
        return samples

    def _cross_validation(self, rows: np.ndarray) -> CrossValidation:
        lagged = self.ordered and len(self.inputs) <= MOST_LAGGED and len(self.frame) > 20 * LAGS[-1]
        places = np.maximum(rows - np.array([0, *LAGS] if lagged else [0])[:, None], 0)
        columns = [
            self.numeric[name][places]
            if name in self.numeric
            else pd.factorize(self.frame[name].iloc[places.ravel()])[0].reshape(places.shape)
            for name in self.inputs
        ]
        x = np.stack(columns, axis=-1).astype(float)
        return CrossValidation(x[0], x[1:], self._sequential)


def _explains(values: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether a cubic in `values` takes more of the residuals' variance than chance would."""
    known = np.isfinite(values)
    if len(np.unique(values[known])) < 5:
        return False
    left = residuals[known] - np.polynomial.Polynomial.fit(values[known], residuals[known], 3)(values[known])
    return bool(left.var() < (1 - min(12 / known.sum(), 0.3)) * residuals[known].var())
