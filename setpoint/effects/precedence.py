"""Which signal moves first: Granger-type tests, in a vector autoregression on exponential means of the past."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.common import thresholds
from setpoint.common.timeline import Timeline
from setpoint.effects.noise_model import past_means

_DECAYS = np.array([0, 0.4, 0.75, 0.94, 0.985, 0.996])
_ROWS_A_TERM = 15
_MOST_KNOWN = 10
_CHI_SQUARED = 32.0  # on up to six degrees of freedom: chance passes it once in 60,000 tests


@dataclass(frozen=True)
class Dependence:
    share: float  # partial R²; 0 if it is not significant
    sign: int

    def __bool__(self) -> bool:
        return self.share > 0


def standardised(values: np.ndarray) -> np.ndarray:
    """(signals, rows), from (rows, signals): a gap takes the reading before it, and a spike is cut down."""
    values = np.ma.masked_invalid(Timeline.unbroken(len(values)).carry_forward(values))
    values = values.filled(np.ma.median(values, axis=0).filled(0))
    low, high = np.quantile(values, [0.002, 0.998], axis=0)
    values = np.clip(values, low - (high - low) / 4, high + (high - low) / 4)
    return np.ascontiguousarray(((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)).T)


class Precedence:
    def __init__(self, signals: np.ndarray, is_log: bool) -> None:
        """`signals` is standardised. Rows that are no log have no past."""
        self.rows = signals.shape[1]
        decays = _DECAYS[self.rows / _ROWS_A_TERM >= 1 / (1 - _DECAYS)][: len(_DECAYS) * is_log]
        first = np.arange(self.rows) == 0
        self.terms = np.vstack([np.vstack([signal, past_means(signal, decays, first)]) for signal in signals])
        self.terms -= self.terms.mean(axis=1, keepdims=True)
        self.gram, self.width = self.terms @ self.terms.T, 1 + len(decays)

    def leads(self, cause: int, effect: int, known: Sequence[int]) -> Dependence:
        """Whether the past of `cause` foretells `effect`, beyond its own past and the `known` signals."""
        return self._test(effect, self._past(cause), [*self._past(effect), *self._whole(known, cause, effect)])

    def together(self, first: int, second: int, known: Sequence[int]) -> Dependence:
        """Whether their innovations agree within a row."""
        return self._test(first, [second * self.width], self._both_pasts(first, second, known))

    def direction(self, first: int, second: int, known: Sequence[int]) -> int:
        """Within a row: 1 if `first` drives `second`, -1 for the reverse, and 0 if the data cannot tell."""
        given, own = self._both_pasts(first, second, known), [first * self.width, second * self.width]
        ratio = _drives(*(self.terms[own] - self._weights(given, own).T @ self.terms[given]))
        least = max(thresholds.DIRECTION_MIN_RATIO, thresholds.DIRECTION_MIN_EVIDENCE / self.rows)
        return int(np.sign(ratio)) * (abs(ratio) > least)

    def _test(self, effect: int, tested: list[int], given: list[int]) -> Dependence:
        own, freedom = [effect * self.width, *tested], self.rows - len(given) - len(tested) - 1
        left = self.gram[np.ix_(own, own)] - self.gram[np.ix_(own, given)] @ self._weights(given, own)
        if not tested or freedom < _ROWS_A_TERM or left[0, 0] < 1e-7 * self.rows:
            return Dependence(0.0, 0)
        among = left[1:, 1:] + 1e-7 * self.rows * np.eye(len(tested))
        share = min(left[0, 1:] @ np.linalg.solve(among, left[0, 1:]) / left[0, 0], 1 - 1e-12)
        singly = left[0, 1:] / np.sqrt(np.abs(among.diagonal()))
        significant = -freedom * np.log1p(-share) > _CHI_SQUARED
        return Dependence(float(share) * bool(significant), int(np.sign(singly[np.abs(singly).argmax()])))

    def _weights(self, given: list[int], own: list[int]) -> np.ndarray:
        gram = self.gram[np.ix_(given, given)] + 1e-8 * self.rows * np.eye(len(given))
        return np.linalg.solve(gram, self.gram[np.ix_(given, own)])

    def _both_pasts(self, first: int, second: int, known: Sequence[int]) -> list[int]:
        return [*self._past(first), *self._past(second), *self._whole(known, first, second)]

    def _past(self, signal: int) -> list[int]:
        return list(range(signal * self.width + 1, (signal + 1) * self.width))

    def _whole(self, known: Sequence[int], *tested: int) -> list[int]:
        """The terms of the known signals that go most closely with the tested ones, as far as the rows allow."""
        now = self.gram[:: self.width, :: self.width]
        others = sorted((s for s in known if s not in tested), key=lambda s: -np.abs(now[s, list(tested)]).max())
        room = min(_MOST_KNOWN, self.rows // (4 * self.width))
        return [term for signal in others[:room] for term in [signal * self.width, *self._past(signal)]]


def _drives(first: np.ndarray, second: np.ndarray) -> float:
    """The log-likelihood ratio, for each row, of "`first` causes `second`" over the reverse.

    Noise adds to an effect and not to its cause, which shows unless both are normal
    (Hyvärinen and Smith, JMLR 14, 2013).
    """

    def entropy_if_cause(cause: np.ndarray, effect: np.ndarray) -> float:
        curve = np.vander(np.clip(cause / (cause.std() + 1e-300), -4, 4), 4)
        return _entropy(cause) + _entropy(effect - curve @ np.linalg.lstsq(curve, effect)[0])

    return entropy_if_cause(second, first) - entropy_if_cause(first, second)


def _entropy(values: np.ndarray) -> float:
    """Hyvärinen's maximum-entropy approximation, less that of a standard normal variable."""
    spread = values.std() + 1e-300
    z = (values - values.mean()) / spread
    peaked, skewed = np.mean(np.logaddexp(z, -z) - np.log(2)) - 0.37457, np.mean(z * np.exp(-z * z / 2))
    return float(np.log(spread) - 79.047 * peaked**2 - 7.4129 * skewed**2)
