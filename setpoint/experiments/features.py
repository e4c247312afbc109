"""A run as the surrogate sees it. All features of one factor share a length scale."""

import numpy as np

from setpoint.common.columns import Columns
from setpoint.predictor.encoding import Encoder

_DESCRIBED = 0.5  # the prior share of the differences between levels that their descriptors explain


class Features:
    """Each input has a variance of about 1, so another category is as far off as another number typically is."""

    def __init__(self, columns: Columns, raw: np.ndarray, descriptors: dict[str, np.ndarray]) -> None:
        """`raw` should cover the space: it sets the numbers' scale, and gives each level its feature."""
        self.columns, inputs = columns, columns.to_inputs(raw)
        self.numbers = Encoder.fit(inputs[:, ~columns.categorical], np.zeros((~columns.categorical).sum(), bool))
        self.coordinates: list[tuple[int, np.ndarray]] = []  # an input, and (levels, features)
        for place in np.flatnonzero(columns.categorical).tolist():
            name = columns.inputs[place]
            own = np.eye(len(columns.levels[name])) - 1 / len(columns.levels[name])
            parts = [own]
            if name in descriptors:  # a level keeps a part of its own, for what no descriptor tells
                parts = [np.sqrt(1 - _DESCRIBED) * own, np.sqrt(_DESCRIBED) * descriptors[name]]
            self.coordinates += [(place, np.vstack([part, np.zeros(part.shape[1])])) for part in parts]  # last: UNSEEN
        numbers = self.numbers(inputs[:1, ~columns.categorical]).shape[1]
        widths = [1] * numbers + [table.shape[1] for _, table in self.coordinates]
        self.factors = np.repeat(np.arange(len(widths)), widths)  # of each feature
        self.is_category = np.arange(len(widths)) >= numbers  # of each factor
        self.total_variance = max(len(self.numbers.numeric) + int(columns.categorical.sum()), 1)

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        inputs = self.columns.to_inputs(raw)
        levels = (table[np.nan_to_num(inputs[:, place], nan=-1).astype(int)] for place, table in self.coordinates)
        return np.hstack([self.numbers(inputs[:, ~self.columns.categorical]), *levels])
