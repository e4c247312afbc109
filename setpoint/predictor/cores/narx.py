"""A trained NARX: y(t) = linear(r) + nonlinear(r), where r holds lagged inputs and its own past outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import slices
from setpoint.common.storage import stored
from setpoint.common.tracing import on_rows
from setpoint.predictor.cores import recurrence
from setpoint.predictor.cores.recurrence import CODES, Loop, next_state, read_taps, run, step_each
from setpoint.predictor.cores.steady_state import constant_state, steady_state
from setpoint.predictor.step import Step


def run_starts(rows: int, starts: np.ndarray | None) -> np.ndarray:
    """`starts`, with the first row marked whether or not it was."""
    first = np.arange(rows) == 0
    return first if starts is None else first | np.asarray(starts, bool)


def first_rows(starts: np.ndarray) -> np.ndarray:
    """For each row, the first row of its run."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def has_full_lags(starts: np.ndarray, depth: int) -> np.ndarray:
    """The rows that have `depth` rows of their own run before them."""
    return np.arange(len(starts)) - first_rows(starts) >= depth


@stored
@dataclass(frozen=True)
class Narx:
    """With r = [each tap, 1, y(t−1), …, y(t−output_lags)] and z = r @ matrix:

    y(t) = clip(z[:targets] + activation(z[targets:]) @ readout, low, high)
    """

    taps: np.ndarray  # (taps, 3) of column, age, width: the mean of `width` successive values, the newest `age` old
    output_lags: int
    hidden: int
    activation: str
    weights: np.ndarray  # flat float64: `matrix` row by row, then `readout`
    low: np.ndarray  # (targets,) the safety clip, a margin outside the training range
    high: np.ndarray

    @property
    def targets(self) -> int:
        return len(self.low)

    @property
    def depth(self) -> int:
        """The age of the oldest value that it reads."""
        return max(self.output_lags, int((self.taps[:, 1] + self.taps[:, 2]).max(initial=1)) - 1)

    @property
    def matrix(self) -> np.ndarray:
        """(regressors, targets + hidden), as a view of `weights`."""
        return self.weights[: len(self.weights) - self.hidden * self.targets].reshape(-1, self.targets + self.hidden)

    @property
    def readout(self) -> np.ndarray:
        """(hidden, targets), as a view of `weights`."""
        return self.weights[self.matrix.size :].reshape(self.hidden, self.targets)

    @property
    def loop(self) -> Loop:
        return Loop(self.matrix[len(self.taps) + 1 :], self.readout, CODES[self.activation], self.low, self.high)

    def tapped(self, x: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return read_taps(np.ascontiguousarray(x, float), self.taps, first_rows(starts))

    def drive(self, tapped: np.ndarray) -> np.ndarray:
        """What the inputs and the biases add to z."""
        matrix = self.matrix
        return tapped @ matrix[: len(self.taps)] + matrix[len(self.taps)]

    def predict(self, x: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        """A free run from the inputs alone. Each run begins at the steady state of its first row, or else midway."""
        return np.concatenate(list(self.blocks(x, run_starts(len(x), starts))))

    def blocks(self, x: np.ndarray, starts: np.ndarray) -> Iterator[np.ndarray]:
        loop = self.loop
        carried = np.empty((0, len(loop.feedback)))
        for rows in slices(len(x)):
            read = slice(max(rows.start - self.depth, 0), rows.stop)
            drive, own = self.drive(self.tapped(x[read], starts[read])[rows.start - read.start :]), starts[rows]
            initial = constant_state(loop, self.resting(drive[own]))
            if not own[:1].all():  # the block begins within a run
                initial = np.vstack([carried, initial])
            units, states = run(loop, drive, run_starts(len(own), own), initial)
            carried = next_state(loop, units[-1:], states[-1:])
            yield units[:, : self.targets].copy()

    @property
    def shape(self) -> str:
        return self.activation

    @staticmethod
    def stacked(cores: Sequence["Narx"]) -> "NarxStack":
        return NarxStack(cores)

    def resting(self, drive: np.ndarray) -> np.ndarray:
        """The outputs from which a run begins."""
        steady = steady_state(self.loop, drive)
        return np.where(np.isnan(steady), (self.low + self.high) / 2, steady)

    def steady(self, x: np.ndarray) -> np.ndarray:
        """The steady state under each row held constant. NaN if it oscillates, is clipped, or depends on its start."""
        return steady_state(self.loop, self.drive(x[:, self.taps[:, 0]]))

    def one_step(self, x: np.ndarray, y: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        """Each row from the measured outputs before it. NaN where one is missing, or the lags are not full."""
        starts = run_starts(len(x), starts)
        states = self.states(np.asarray(y, float), np.arange(len(x)))
        units = step_each(self.loop, self.drive(self.tapped(x, starts)), states)
        known = has_full_lags(starts, self.depth) & ~np.isnan(states).any(axis=1)
        return np.where(known[:, None], units[:, : self.targets], np.nan)

    def states(self, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The state before each of `rows`, had its outputs been `y`."""
        earlier = np.maximum(rows[:, None] - np.arange(1, self.output_lags + 1), 0)
        return y[earlier].reshape(len(rows), self.output_lags * self.targets)


class NarxStack:
    """Several cores that take one step together. The smaller ones are filled up with zeros."""

    def __init__(self, cores: Sequence[Narx]) -> None:
        self.cores, targets = cores, cores[0].targets
        self.lags, hidden = max(1, *(core.output_lags for core in cores)), max(core.hidden for core in cores)
        taps, places = np.unique(np.concatenate([core.taps for core in cores]), axis=0, return_inverse=True)
        spans, self.span_of_tap = np.unique(taps[:, 1:], axis=0, return_inverse=True)
        ages, self.column_of_tap = np.arange(spans.sum(axis=1).max(initial=1)), taps[:, 0]
        self.windows = ((ages >= spans[:, :1]) & (ages < spans.sum(axis=1)[:, None])) / spans[:, 1:]  # as `read_taps`

        matrix = np.zeros((len(cores), len(taps) + 1 + self.lags * targets, targets + hidden))
        readout = np.zeros((len(cores), hidden, targets))
        for own, core in enumerate(cores):
            tapped, places = np.split(places, [len(core.taps)])
            rows = np.append(tapped, len(taps) + np.arange(1 + core.output_lags * targets))
            np.add.at(matrix[own, :, : targets + core.hidden], rows, core.matrix)
            readout[own, : core.hidden] = core.readout
        self.entry, self.bias = np.hstack(list(matrix[:, : len(taps)])), matrix[:, len(taps), None].copy()
        low, high = np.array([(core.low, core.high) for core in cores]).swapaxes(0, 1)[:, :, None]
        self.loop = Loop(matrix[:, len(taps) + 1 :].copy(), readout, CODES[cores[0].activation], low, high)
        self.blank = np.zeros((1, len(cores) * self.lags * targets))

    def step(self, x: np.ndarray, step: Step) -> np.ndarray:
        count, means = len(self.cores), (self.windows @ step.recent(x, self.windows.shape[1])).reshape(1, -1)
        tapped = means[:, self.span_of_tap * x.shape[1] + self.column_of_tap]
        drive, state = (tapped @ self.entry).reshape(count, 1, -1) + self.bias, step.slot(self.blank)
        before = on_rows(step.start, self._initial_state, state.value, x).reshape(count, 1, -1)
        units = recurrence.step(self.loop, drive, before)
        state.value = next_state(self.loop, units, before)
        return units[..., : self.cores[0].targets]

    def _initial_state(self, x: np.ndarray) -> np.ndarray:
        resting = [core.resting(core.drive(x[:, core.taps[:, 0]])) for core in self.cores]
        return np.hstack([outputs for outputs in resting for _ in range(self.lags)])
