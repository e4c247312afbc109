"""The responses that an input might have: a dead time, and then one lag or two in series."""

from dataclasses import dataclass

import numpy as np

from setpoint.predictor.history import History

_LONGEST_DEAD_TIME, _DEAD_TIMES, _LAG_RATIO = 60, 14, 1.7
_SECOND_LAG = 2  # how many places quicker than the first


@dataclass(frozen=True)
class Shapes:
    """A shape is a weighted sum of first-order filters. Two lags in series are the difference of two such."""

    lags: np.ndarray  # (filters,), like the next
    gains: np.ndarray
    weights: np.ndarray  # (filters, shapes); each column sums to 1
    log_prior: np.ndarray  # (shapes,)

    @classmethod
    def within(cls, rows: int) -> "Shapes":
        """Those that a run of so many rows can show."""
        longest = np.clip(rows / 10, 1, _LONGEST_DEAD_TIME)
        dead_times = np.unique(np.geomspace(1, longest + 1, _DEAD_TIMES).round().astype(int)) - 1
        gains = _LAG_RATIO ** -np.arange(int(np.log(np.clip(rows / 2, 2, 500)) / np.log(_LAG_RATIO)) + 1.0)
        single = np.eye(len(gains))
        pairs = [(slow, slow - _SECOND_LAG) for slow in range(_SECOND_LAG + 1, len(gains))]
        each = np.column_stack([single, *(_in_series(gains[[*pair]]) @ single[[*pair]] for pair in pairs)])
        # A dead time or a lag is the less likely, the more of the record it takes up.
        lengths = dead_times[:, None] + (1 / gains - 1) @ each
        log_prior = -np.log1p(dead_times)[:, None] - 4 * np.log1p(10 * lengths / rows)
        lags, weights = np.repeat(dead_times, len(gains)), np.kron(np.eye(len(dead_times)), each)
        return cls(lags, np.tile(gains, len(dead_times)), weights, log_prior.ravel() - np.log(np.exp(log_prior).sum()))

    def filters(self, stood: np.ndarray) -> History:
        """Input by input. `stood` has an entry for each, as in `History`."""
        columns = np.repeat(np.arange(len(stood)), len(self.lags))
        return History(columns, np.tile(self.lags, len(stood)), np.tile(self.gains, len(stood)), stood[columns])


def _in_series(gains: np.ndarray) -> np.ndarray:
    """Partial fractions."""
    slow, quick = gains
    return np.array([quick * (1 - slow), -slow * (1 - quick)]) / (quick - slow)
