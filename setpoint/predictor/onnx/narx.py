"""A NARX: its step, and where it comes to rest."""

import numpy as np

from setpoint.predictor.cores import steady_state
from setpoint.predictor.cores.narx import Narx
from setpoint.predictor.cores.network import ACTIVATIONS
from setpoint.predictor.onnx.graph import Tensor
from setpoint.predictor.onnx.stream import Stream

_SLOPES = {
    "relu": lambda node: node > 0,
    "tanh": lambda node: 1 - node * node,
    "sigmoid": lambda node: node * (1 - node),
}


def step(core: Narx, z: Tensor, width: int, stream: Stream) -> Tensor:
    loop, (column, age, length) = _Loop(core), core.taps.T
    recent = np.concatenate([np.zeros((1, width)), stream.recent(z, width, (age + length).max())])
    sums = z.graph.op("CumSum", recent, 0).reshape(1, -1)
    drive = core.drive((sums[:, (age + length) * width + column] - sums[:, age * width + column]) / length)
    state = stream.slot(np.zeros(loop.size))

    def at_rest() -> Tensor:
        return loop.held_still(np.nan_to_num(loop.settle(drive), nan=(core.low + core.high) / 2))

    state.value = loop.advance(drive, z.graph.when(stream.start, at_rest, state.value))
    return state.value[:, : core.targets]


def steady(core: Narx, z: Tensor) -> Tensor:
    return _Loop(core).settle(core.drive(z[:, core.taps[:, 0]]))


class _Loop:
    def __init__(self, core: Narx) -> None:
        self.core, self.targets, self.span = core, core.targets, core.high - core.low
        self.bias_updates = core.loop.feedback if core.output_lags else np.zeros((core.targets, core.matrix.shape[1]))
        self.size = len(self.bias_updates)

    def held_still(self, y: Tensor) -> Tensor:
        return np.tile(y, (1, self.size // self.targets))

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        y = np.clip(self._output(drive, state)[0], self.core.low, self.core.high)
        return np.hstack([y, state])[:, : self.size]

    def settle(self, drive: Tensor) -> Tensor:
        """All three starts are worked at once, one block of rows after the other."""
        zeros = np.zeros_like(drive[:, :1])
        starts = np.concatenate([zeros + self.core.low + share * self.span for share in steady_state._STARTS])
        drives = np.tile(drive, (len(steady_state._STARTS), 1))
        root = self._agreed(self._newton(drives, starts))
        trusted = self._is_stable(drive, root)
        rest = np.where(trusted, root, self._agreed(self._simulate(drives, starts, trusted)))
        return np.where(self._is_inside(rest), rest, np.nan)

    def _is_inside(self, y: Tensor) -> Tensor:
        return ((y > self.core.low) & (y < self.core.high)).all(axis=1, keepdims=True)

    def _agreed(self, ends: Tensor) -> Tensor:
        ends = ends.reshape(len(steady_state._STARTS), -1, self.targets)
        same = (abs(ends - ends[0]) <= steady_state._SAME * self.span).all(axis=0).all(axis=1, keepdims=True)
        return np.where(same, ends[0], np.nan)

    def _output(self, drive: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Before the clip; and the hidden nodes."""
        units = drive + state @ self.bias_updates
        if not self.core.hidden:
            return units, None
        nodes = ACTIVATIONS[self.core.activation](units[:, self.targets :])
        return units[:, : self.targets] + nodes @ self.core.readout, nodes

    def _linearise(self, feedback: np.ndarray, drive: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        following, nodes = self._output(drive, self.held_still(y))
        direct = feedback.T[: self.targets]
        if nodes is None:
            return following, np.zeros_like(y)[:, :, None] + direct
        paths = self.core.readout[:, :, None] * feedback.T[self.targets :, None, :]
        through_nodes = _SLOPES[self.core.activation](nodes) @ paths.reshape(self.core.hidden, -1)
        return following, direct + through_nodes.reshape(-1, *direct.shape)

    def _newton(self, drive: Tensor, start: Tensor) -> Tensor:
        every_lag = self.bias_updates.reshape(-1, self.targets, self.bias_updates.shape[1]).sum(axis=0)

        def improve(_: Tensor, y: Tensor, found: Tensor) -> list[Tensor]:
            following, derivative = self._linearise(every_lag, drive, y)
            move = _solve(np.eye(self.targets) - derivative, following - y, self.targets)
            length = abs(move / self.span).max(axis=1, keepdims=True)
            moved = y + move / np.maximum(length / steady_state._LONGEST_STEP, 1)
            return [np.where(found, y, moved), found | (length < steady_state._FOUND)]

        first = [start, np.zeros_like(start[:, :1])]
        y, found = drive.graph.loop(steady_state._NEWTON_STEPS, improve, first, lambda _, found: ~found.all())
        return np.where(found, y, np.nan)

    def _is_stable(self, drive: Tensor, y: Tensor) -> Tensor:
        def raise_power(_: Tensor, power: Tensor, stable: Tensor) -> list[Tensor]:
            square = power @ power
            power = square @ square
            return [power, stable | ((power * power).sum(axis=2).sum(axis=1, keepdims=True) < 0.5)]

        top = np.eye(self.size, self.targets) @ self._linearise(self.bias_updates, drive, y)[1]
        first = [top + np.eye(self.size, k=-self.targets), np.zeros_like(y[:, :1])]
        stable = drive.graph.loop(steady_state._SQUARINGS // 2, raise_power, first, lambda _, stable: ~stable.all())[1]
        return stable & np.isfinite(y[:, :1])

    def _simulate(self, drive: Tensor, start: Tensor, needless: Tensor) -> Tensor:
        graph, rows = drive.graph, steady_state._STAGE_ROWS

        def row(turn: Tensor, _: Tensor, state: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
            after, early = self.advance(drive, state), turn <= rows // 2
            y = after[:, : self.targets]
            return [state, after, np.where(early, y, np.minimum(low, y)), np.where(early, y, np.maximum(high, y))]

        def stage(_: Tensor, state: Tensor, end: Tensor, done: Tensor) -> list[Tensor]:
            state, after, low, high = graph.loop(rows, row, [state, state, end, end])
            y = after[:, : self.targets]
            rests = (np.maximum(high - y, y - low) <= steady_state._AT_REST * self.span).all(axis=1, keepdims=True)
            return [state, np.where(rests & ~done & self._is_inside(y), y, end), done | rests]

        first = [self.held_still(start), start + np.nan, np.tile(needless, (len(steady_state._STARTS), 1))]
        return graph.loop(steady_state._STAGES, stage, first, lambda _, __, done: ~done.all())[1]


def _solve(matrix: Tensor, right: Tensor, size: int) -> Tensor:
    """Gauss–Jordan elimination on each row's system. Newton's next step makes up for the lack of pivoting."""
    system = np.concatenate([matrix, right[:, :, None]], axis=2)
    for place in range(size):
        own = slice(place, place + 1)
        pivot = system[:, own] / system[:, own, own]
        system = np.where(np.arange(size)[:, None] == place, pivot, system - system[:, :, own] * pivot)
    return system[:, :, size]
