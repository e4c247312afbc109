"""A recurrent network: its step, and where it comes to rest."""

import numpy as np

from setpoint.predictor.cores import gated
from setpoint.predictor.cores.gated import Gated
from setpoint.predictor.cores.network import ACTIVATIONS
from setpoint.predictor.onnx.graph import Tensor
from setpoint.predictor.onnx.stream import Stream


def step(core: Gated, z: Tensor, width: int, stream: Stream) -> Tensor:
    drive, states = core._drive(z), stream.slot(np.zeros(len(core.loop)))
    before = z.graph.when(stream.start, lambda: _settle(core, drive)[0], states.value)
    move, gate = _pull(core, drive, before)
    states.value = before + gate * move
    return _read(core, z, states.value)


def steady(core: Gated, z: Tensor) -> Tensor:
    states, at_rest = _settle(core, core._drive(z))
    return np.where(at_rest, _read(core, z, states), np.nan)


def _pull(core: Gated, drive: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
    sums, size = drive + states @ core.loop, len(core.loop)
    return np.tanh(sums[:, :size]) - states, ACTIVATIONS["sigmoid"](sums[:, size:])


def _settle(core: Gated, drive: Tensor) -> list[Tensor]:
    def row(_: Tensor, states: Tensor, __: Tensor) -> list[Tensor]:
        move, gate = _pull(core, drive, states)
        return [states + np.clip(gate, gated._LEAST_GATE, gated._MOST_GATE) * move, move]

    def stage(_: Tensor, states: Tensor, at_rest: Tensor) -> list[Tensor]:
        moved, move = drive.graph.loop(gated._CHECK_EVERY, row, [states, states])
        return [np.where(at_rest, states, moved), at_rest | (abs(move) <= gated._AT_REST).all(axis=1, keepdims=True)]

    first = [np.zeros_like(drive[:, : len(core.loop)]), np.zeros_like(drive[:, :1])]
    return drive.graph.loop(gated._SETTLING_STEPS // gated._CHECK_EVERY, stage, first, lambda _, rests: ~rests.all())


def _read(core: Gated, z: Tensor, states: Tensor) -> Tensor:
    r = np.hstack([z, np.zeros_like(z[:, :1]) + 1, states])
    return r @ core.skip + np.maximum(r @ core.hidden, 0) @ core.readout
