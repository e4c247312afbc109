"""90% intervals by normalised conformal prediction: the width is log-linear in features of the forecast."""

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

    half_width: np.ndarray  # where every feature is at its usual level
    weights: np.ndarray  # (features, targets): on the logarithm of the width
    usual_features: np.ndarray
    levels: np.ndarray  # (2, targets): the low and the high end of the predictions
    usual_spread: np.ndarray
    usual_distance: float
    far_distance: float  # hardly any validation row was farther from its training rows
    prior_half_width: np.ndarray  # what an interval around the mean would need

    def __call__(self, forecast: Forecast) -> np.ndarray:
        """Half the interval's width."""
        calibrated = self.half_width * np.exp(np.einsum("srt,st->rt", self.features(forecast), self.weights))
        # Nothing was validated out there, so the width rises toward the prior's.
        beyond = 1 - np.exp(-np.maximum(forecast.distance / self.far_distance - 1, 0) / 2)
        return np.hypot(calibrated, beyond[:, None] * self.prior_half_width)

    def features(self, forecast: Forecast) -> np.ndarray:
        """(features, rows, targets): the members' spread, the distance, and the predicted level and its square."""
        low, high = self.levels
        level = clip((2 * forecast.mean - low - high) / (high - low + 1e-300), -1, 1)
        features = np.empty((4, *level.shape), like=level)
        features[0] = np.log(np.minimum(forecast.spread / self.usual_spread, 100) + 0.5)
        distance = np.minimum(forecast.distance, 3 * self.far_distance)
        features[1] = np.log(distance / self.usual_distance + 1)[:, None]
        features[2], features[3] = level, level**2
        return features - self.usual_features[:, None]
