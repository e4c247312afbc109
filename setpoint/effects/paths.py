"""Dead times and time constants: the paths by which inputs reach a target, found by greedy search and backfitting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use
from scipy import fft
from scipy.linalg import cho_factor, cho_solve

from setpoint.effects.noise_model import NoiseModel

# A path is kept if it lowers -2 log likelihood by this much, after `Path.penalty`. Chance does so in 1 of 1,000 tries.
_EVIDENCE = 14.0
_RATIO = 2**0.5  # between neighbouring time constants
_LONGEST_DEAD_TIME, _LONGEST_TIME_CONSTANT = 1 / 8, 1 / 20  # of the record
_LONGEST_IN_A_SHORT_LOG, _FIRST_ROWS = 8, 5  # rows


@dataclass(frozen=True)
class Path:
    """First order plus dead time, with a gain of 1. Both times are in rows."""

    dead_time: int = 0
    time_constant: float = 0.0

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Along the last axis, starting at rest."""
        if self == Path():
            return signal
        start = _start(signal)
        change = np.zeros_like(signal)
        change[..., self.dead_time :] = signal[..., : max(signal.shape[-1] - self.dead_time, 0)] - start
        return start + self.lag(change)

    def lag(self, change: np.ndarray) -> np.ndarray:
        pole = np.exp(-1 / self.time_constant) if self.time_constant else 0.0
        return scipy.signal.lfilter([1 - pole], [1, -pole], change) if pole else change

    @property
    def slower(self) -> "Path":
        """Beside this path in a regression, it lets the time constant vary."""
        return Path(self.dead_time, max(_RATIO * self.time_constant, 1.0))

    @property
    def penalty(self) -> float:
        """-2 log of its prior probability: there are many long dead times to choose from."""
        return 3 * np.log1p(self.dead_time) + 4 * (self.time_constant > 0)


def _start(signal: np.ndarray) -> np.ndarray:
    return signal[..., :_FIRST_ROWS].mean(axis=-1, keepdims=True)


def longest_time_constant(rows: int) -> float:
    return max(_LONGEST_TIME_CONSTANT * rows, min(rows / 5, _LONGEST_IN_A_SHORT_LOG))


def usual_hold(signal: np.ndarray) -> float:
    """In rows: the time between its steps, or its autocorrelation time if it never rests."""
    moves = np.diff(signal)
    memory, moving = 2 * signal.var() / (np.mean(moves**2) + 1e-12), np.mean(moves != 0)
    return float(min(memory, 1 / moving) if 0 < moving < 0.5 else memory)


class Link(NamedTuple):
    signal: int
    path: Path
    evidence: float = 0.0  # 0 for a path that is assumed, where the data show none


class PathSearch:
    """For one noise model. `signals` is (signals, rows of the record), and `rows` are those with a reading."""

    def __init__(
        self,
        signals: np.ndarray,
        rows: np.ndarray,
        noise: NoiseModel,
        errors: np.ndarray,
        nuisance: np.ndarray,
        static: bool,
    ) -> None:
        """`errors` is the whitened target, and `nuisance` holds whitened terms that stay in every fit."""
        self.signals, self.rows, self.noise, self.errors, self.nuisance = signals, rows, noise, errors, nuisance
        length, self.dynamic = signals.shape[1], not static
        steps = int(np.log(2 * longest_time_constant(length)) / np.log(_RATIO)) + 1
        self.time_constants = [0.0, *(0.5 * _RATIO**step for step in range(0 if static else steps))]
        self.longest_dead_time = 0 if static else max(int(_LONGEST_DEAD_TIME * length), 2)
        self._whitened: dict[tuple[int, Path], np.ndarray] = {}

    def revise(self, links: list[Link], signal: int, earliest: int, most: int) -> list[Link]:
        """Each path of this signal is sought again, given all others, and one more is tried."""
        links = [link for link in links if link.signal != signal or link.evidence]
        for old in [*(link for link in links if link.signal == signal), None]:
            links = [link for link in links if link is not old]
            if sum(link.signal == signal for link in links) < most:
                best = self._best(signal, links, earliest, old)
                links += [best] * (best.evidence > _EVIDENCE)
        return links

    def _best(self, signal: int, others: Sequence[Link], earliest: int, old: Link | None) -> Link:
        # Inputs that move together must change their lags together, so the others' lags are left free.
        free = [Link(link.signal, link.path.slower) for link in others if link.evidence and link.signal != signal]
        known = np.vstack([self.nuisance, *(self._kept(link) for link in [*others, *free * self.dynamic])])
        gram = known @ known.T
        factor = cho_factor(gram + np.diag(1e-9 * gram.diagonal() + 1e-12), check_finite=False)
        left = self.errors - cho_solve(factor, known @ self.errors) @ known
        freedom = max(self.noise.readings - len(known) - 1, 1)
        evidence: dict[Path, float] = {}

        def score(paths: Iterable[Path]) -> Path:
            if new := [path for path in dict.fromkeys(paths) if path not in evidence]:
                columns = self.noise.whiten(np.array([path(self.signals[signal])[self.rows] for path in new]))
                shared, sizes = known @ columns.T, np.einsum("ij,ij->i", columns, columns)
                own = sizes - np.sum(shared * cho_solve(factor, shared), axis=0) + 1e-6 * sizes + 1e-12
                explained = np.minimum((columns @ left) ** 2 / own / (left @ left + 1e-300), 1 - 1e-12)
                gains = -freedom * np.log1p(-explained)
                evidence.update({path: gain - path.penalty for path, gain in zip(new, gains, strict=True)})
            return max(evidence, key=evidence.__getitem__)

        best = score([Path(earliest), *self._screen(signal, left, earliest), *([old.path] if old else [])])
        while evidence[best] > _EVIDENCE / 2 and (better := score(self._neighbours(best, earliest))) != best:
            best = better
        return Link(signal, best, float(evidence[best]))

    def _screen(self, signal: int, left: np.ndarray, earliest: int) -> list[Path]:
        """For every third time constant, the dead time with the largest cross-correlation."""
        values, length = self.signals[signal], self.signals.shape[1]
        spread = np.zeros(length)
        spread[self.rows] = self.noise.adjoint(left)
        size = fft.next_fast_len(2 * length, real=True)
        correlation = fft.irfft(fft.rfft(spread, size) * fft.rfft(values - _start(values), size).conj(), size)
        backward, paths = correlation[: length // 2 + 3][::-1], []
        for time_constant in self.time_constants[::3]:
            lagged = Path(0, time_constant).lag(backward)[::-1][earliest : self.longest_dead_time + 1]
            paths += [Path(earliest + int(np.abs(lagged).argmax()), time_constant), Path(earliest, time_constant)]
        return paths

    def _neighbours(self, path: Path, earliest: int) -> list[Path]:
        place, reach = self.time_constants.index(path.time_constant), max(round(0.3 * path.time_constant), 1)
        moves = [(-1, 0), (1, 0), (0, -1), (0, 1), (-reach, 0), (reach, 0), (-reach, 1), (reach, -1)]
        return [
            Path(path.dead_time + later, self.time_constants[place + slower])
            for later, slower in moves
            if earliest <= path.dead_time + later <= self.longest_dead_time
            and 0 <= place + slower < len(self.time_constants)
        ]

    def _kept(self, link: Link) -> np.ndarray:
        if (key := (link.signal, link.path)) not in self._whitened:
            self._whitened[key] = self.noise.whiten(link.path(self.signals[link.signal])[self.rows])
        return self._whitened[key]
