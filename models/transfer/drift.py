"""What no input explains in a series: white noise on top of a level that wanders (an Ornstein-Uhlenbeck process)."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.compiling import compiled

_TIME_CONSTANTS, _SHARES = 7, np.array([0.3, 0.6, 0.85, 0.95, 0.99, 0.998, 0.9998])
_OUTLIER = 3.0  # standard deviations


@dataclass(frozen=True)
class Drift:
    time_constant: float  # rows
    share: float  # of the variance; the rest is white

    @classmethod
    def plausible(cls, times: np.ndarray) -> list["Drift"]:
        """From a few readings to twice the record."""
        lengths = np.geomspace(2, 2 * len(times), _TIME_CONSTANTS) * max(np.ptp(times), 1) / len(times)
        return [cls(1.0, 0.0), *(cls(length, share) for length in lengths for share in _SHARES)]

    def whiten(self, series: np.ndarray, times: np.ndarray, noise_factors: np.ndarray) -> tuple[np.ndarray, float]:
        """The standardised one-step errors of (readings, series), and the log determinant of their covariance."""
        kept = np.exp(-np.diff(times, prepend=-np.inf) / self.time_constant)
        return _innovations(np.ascontiguousarray(series), kept, self.share, (1 - self.share) * noise_factors)

    def whiten_centred(
        self, series: np.ndarray, times: np.ndarray, noise_factors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The one-step errors of each series less its level, and those levels, by generalised least squares."""
        ones = self.whiten(np.ones((len(series), 1)), times, noise_factors)[0]
        errors = self.whiten(series, times, noise_factors)[0]
        levels = ones[:, 0] @ errors / np.vdot(ones, ones)
        errors -= ones * levels
        return errors, levels


@compiled(fastmath=True)
def _innovations(series: np.ndarray, kept: np.ndarray, drift: float, white: np.ndarray) -> tuple[np.ndarray, float]:
    """A Kalman filter. Its gains do not depend on the readings, so all series share them."""
    errors, levels, variance, log_determinant = np.empty_like(series), np.zeros(series.shape[1]), 0.0, 0.0
    for row in range(len(series)):
        variance = kept[row] ** 2 * variance + (1 - kept[row] ** 2) * drift
        total = variance + white[row]
        gain, scale = variance / total, total**-0.5
        for column in range(len(levels)):
            error = series[row, column] - kept[row] * levels[column]
            errors[row, column] = scale * error
            levels[column] = kept[row] * levels[column] + gain * error
        variance *= 1 - gain
        log_determinant += np.log(total)
    return errors, log_determinant


def noise_factors(residual: np.ndarray) -> np.ndarray:
    """On each reading's white noise: 1, or for a spike among its neighbours, so much that it is no longer one."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(residual, 2, "reflect"), 5)
    spikes = np.abs(residual - np.median(windows[:, [0, 1, 3, 4]], axis=1))
    # A spike that is small beside the whole residual does no harm, however smooth the rest is.
    sizes = spikes / max(1.4826 * np.median(spikes), residual.std() / 2, 1e-300)
    return np.where(sizes > _OUTLIER, sizes**2, 1.0)
