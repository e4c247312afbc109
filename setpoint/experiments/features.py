"""A run as the surrogate sees it. All features of one factor share a length scale."""

from dataclasses import dataclass

import numpy as np

from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.predictor.encoding import Encoder

_DESCRIBED = 0.6  # the prior share of the differences between levels that their descriptors explain


@dataclass(frozen=True)
class _Category:
    place: int  # among the inputs
    codes: np.ndarray  # sorted
    coordinates: np.ndarray  # (codes, features)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Any other level lies at the centre."""
        rows = np.minimum(np.searchsorted(self.codes, inputs[:, self.place]), len(self.codes) - 1)
        return self.coordinates[rows] * (self.codes[rows] == inputs[:, self.place])[:, None]


class Features:
    """Each input has a variance of about 1, so another category is as far off as another number typically is."""

    def __init__(self, spec: OptimizationSpec, raw: np.ndarray, descriptors: dict[str, np.ndarray]) -> None:
        """`raw` should cover the space: it sets the numbers' scale."""
        columns = self.columns = spec.columns
        inputs, is_number = columns.to_inputs(raw), ~columns.categorical
        self.numbers = Encoder.fit(inputs[:, is_number], np.zeros(is_number.sum(), bool))
        offered = {variable.name: variable.options for variable in spec.variables if variable.options is not None}
        self.categories: list[_Category] = []
        for place in np.flatnonzero(columns.categorical).tolist():
            name = columns.inputs[place]
            codes = np.union1d(inputs[:, place], offered.get(name, []))
            own = np.eye(len(codes)) - 1 / len(codes)
            parts = [own]
            if name in descriptors:  # a level keeps a part of its own, for what no descriptor tells
                parts = [np.sqrt(1 - _DESCRIBED) * own, np.sqrt(_DESCRIBED) * descriptors[name][codes.astype(int)]]
            self.categories += [_Category(place, codes, part) for part in parts]
        numbers = self.numbers(inputs[:1, is_number]).shape[1]
        widths = [1] * numbers + [category.coordinates.shape[1] for category in self.categories]
        self.factors = np.repeat(np.arange(len(widths)), widths)  # of each feature
        self.is_category = np.arange(len(widths)) >= numbers  # of each factor
        self.total_variance = max(len(self.numbers.numeric) + int(columns.categorical.sum()), 1)

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        inputs = self.columns.to_inputs(raw)
        numbers = self.numbers(inputs[:, ~self.columns.categorical])
        return np.hstack([numbers, *(category(inputs) for category in self.categories)])
