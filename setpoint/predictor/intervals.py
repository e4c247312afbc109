"""90% intervals, whose width follows what went with large errors out of fold."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import clip
from setpoint.common.storage import stored

COVERAGE = 0.9


@dataclass(frozen=True)
class Forecast:
    """What is known about each prediction before its measurement."""

    mean: np.ndarray  # (rows, targets), like the next
    spread: np.ndarray  # among the members
    distance: np.ndarray  # (rows,) from the training rows

    def filled_from(self, other: "Forecast") -> "Forecast":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Forecast(*(np.where(np.isnan(own), spare, own) for own, spare in pairs))


@stored
@dataclass(frozen=True)
class Intervals:
    """Each array has the targets along its last axis."""

    half_width: np.ndarray  # where every sign is at its usual level
    weights: np.ndarray  # (signs, targets): on the logarithm of the width
    usual_signs: np.ndarray
    levels: np.ndarray  # (2, targets): the low and the high end of the predictions
    usual_spread: np.ndarray
    usual_distance: float
    far: float  # hardly any validation row was farther from its training rows
    ignorance: np.ndarray  # the half width that knowing nothing would need

    def __call__(self, forecast: Forecast) -> np.ndarray:
        """Half the interval's width."""
        calibrated = self.half_width * np.exp(np.einsum("srt,st->rt", self.signs(forecast), self.weights))
        # Nothing was validated out there, so the width rises toward that of a guess.
        beyond = 1 - np.exp(-np.maximum(forecast.distance / self.far - 1, 0) / 2)
        return np.hypot(calibrated, beyond[:, None] * self.ignorance)

    def signs(self, forecast: Forecast) -> np.ndarray:
        """(signs, rows, targets): the members' disagreement, the distance, and the predicted level and its square."""
        low, high = self.levels
        level = clip((2 * forecast.mean - low - high) / (high - low + 1e-300), -1, 1)
        signs = np.empty((4, *level.shape))
        signs[0] = np.log(np.minimum(forecast.spread / self.usual_spread, 100) + 0.5)
        signs[1] = np.log(np.minimum(forecast.distance, 3 * self.far) / self.usual_distance + 1)[:, None]
        signs[2], signs[3] = level, level**2
        return signs - self.usual_signs[:, None]
