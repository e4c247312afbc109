"""The ONNX model as callers see it: inputs, outputs and metadata. What lies between is traced from `Predictor`."""

import json
from math import prod

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from setpoint import __version__
from setpoint.common.columns import blank_out_of_range
from setpoint.common.errors import InputError
from setpoint.common.names import unused_name
from setpoint.predictor.onnx.functions import DOUBLE, FLOAT, INT, ROWS, Tensor
from setpoint.predictor.onnx.graph import Graph, declare, names_read, needed
from setpoint.predictor.onnx.operators import category_codes
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.screening import Screened

_OPSETS, _IR_VERSION = {"": 18, "ai.onnx.ml": 3}, 8
_BLOCK_ROWS = 512  # bounds the memory that distances to the training rows take


def to_onnx(predictor: Predictor, double: bool = False) -> ModelProto:
    try:
        return _Builder(predictor, DOUBLE if double else FLOAT).build()
    except NotImplementedError as error:
        raise InputError(f"This model cannot be exported: {error}.") from error


class _Builder:
    def __init__(self, predictor: Predictor, kind: int) -> None:
        self.predictor, self.kind = predictor, kind
        self.clock = predictor.clock if predictor.needs_history or predictor.screening else None
        self.measured = [predictor.targets[update.target] for update in predictor.bias_updates]
        self.taken = [*predictor.columns.sources, *self.measured, *([self.clock.column] if self.clock else [])]
        prefix = "~"
        while any(name.startswith(prefix) for name in self.taken):
            prefix += "~"
        self.graph = Graph(prefix)
        self.rounding = 2.0**-23 if kind == FLOAT else 0.0
        self.inputs, self.outputs, self.defaults = [], [], []  # type: ignore[var-annotated]
        self.metadata: dict[str, object] = {"targets": predictor.targets, "categories": predictor.columns.levels}

    def build(self) -> ModelProto:
        graph, targets = self.graph, len(self.predictor.targets)
        raw = self._table(list(self.predictor.columns.sources))
        table, state = self._row_by_row(raw) if self.predictor.needs_history else (self._in_blocks(raw), None)
        table = table.reshape(-1, 3 * targets + 2)[np.arange(ROWS, like=raw)]
        for place, name in enumerate(("targets", "low", "high")):
            self._output(name, table[:, place * targets : (place + 1) * targets].cast(self.kind), ["n", targets])
        self._output("in_domain", table[:, -2:-1] == 1, ["n", 1])
        if state is not None:
            self._output("next_state", state, list(state.shape))
        used = names_read(nodes := needed(graph.nodes, self.outputs))
        constants = [*self.defaults, *(each for each in graph.constants.values() if each.name in used)]
        model = helper.make_model(
            helper.make_graph(nodes, "setpoint", self.inputs, self.outputs, constants),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="setpoint",
            producer_version=__version__,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in self.metadata.items()})
        return model

    def _in_blocks(self, raw: Tensor) -> Tensor:
        """The last block is filled up with copies of the last row."""
        points = max((prod(map(len, lattice.knots)) for lattice in self.predictor.lattices), default=1)
        size = np.clip(rows := raw.length(), 1, max(_BLOCK_ROWS // points, 1))
        within = self.graph.op("Range", 0, size.cast(INT), 1, kind=INT, shape=[ROWS])
        screened = self._screened(raw)

        def block(turn: Tensor) -> list[Tensor]:
            own = np.minimum(turn * size + within, rows - 1)
            part = Screened(*(each[own] for each in screened))
            return [self.predictor.evaluate(raw[own], rounding=self.rounding, screened=part).side_by_side()]

        return self.graph.loop(np.ceil(rows / size).cast(INT), block, [])[0]

    def _screened(self, raw: Tensor) -> Screened:
        """For a static model: if the rows of a call have stamps, they are screened as a run."""
        predictor, alone = self.predictor, self.predictor.screen(raw, None)
        if not self.clock:
            return alone
        seconds = self._seconds(raw)
        has_stamps = np.isfinite(seconds).any()

        def step(turn: Tensor, before: Tensor) -> list[Tensor]:
            time = predictor.next_step(before, seconds[turn[None]])
            found = predictor.screen(raw[turn[None]], time)
            return [time.next_state(), *(part[0] for part in found[:3])]

        turns = np.where(has_stamps, raw.length(), np.minimum(raw.length(), 1))
        _, *in_time = self.graph.loop(turns.cast(INT), step, [predictor.initial_state()])
        rows = np.minimum(np.arange(ROWS, like=raw), turns - 1)
        in_time = [part.reshape(-1, part.shape[1])[rows] for part in in_time]
        chosen = (np.where(has_stamps, *pair) for pair in zip(in_time, alone, strict=False))
        return Screened(*chosen, alone.age)  # type: ignore[call-arg]

    def _seconds(self, raw: Tensor) -> Tensor:
        stamps = self._input(self.clock.column, DOUBLE, not self.predictor.blend.seasonal) if self.clock else np.nan
        if self.clock:
            self.metadata["time"] = {"input": self.clock.column, "step_seconds": self.clock.step}
        return np.where(np.isfinite(stamps), np.zeros_like(raw[:, :1]) + stamps, np.nan)[:, 0]

    def _row_by_row(self, raw: Tensor) -> list[Tensor]:
        """The rows' results, and the state after the last."""
        predictor, zeros, seconds = self.predictor, np.zeros_like(raw[:, :1]), self._seconds(raw)
        measured = np.full((ROWS, len(predictor.targets)), np.nan, like=raw)
        if self.measured:
            measured[:, [update.target for update in predictor.bias_updates]] = self._table(self.measured, zeros)
        initial = predictor.initial_state()
        state = self.graph.symbol(DOUBLE, initial.shape, unused_name("state", self.taken))

        def step(turn: Tensor, before: Tensor) -> list[Tensor]:
            row = turn[None]
            results, after = predictor.step(before, raw[row], measured[row], seconds[row], self.rounding)
            return [after, results]

        after, table = self.graph.loop(raw.length(), step, [state])
        self.inputs.append(declare(state, initial.shape))
        self.defaults.append(numpy_helper.from_array(initial, state.name))
        self.metadata["state"] = {
            "input": state.name,
            "output": unused_name("next_state", self.taken),
            "size": len(initial),
        }
        self.metadata["measured"] = self.measured
        return [table, after]

    def _table(self, names: list[str], zeros: Tensor = None) -> Tensor:
        """With a column of `zeros` to give their length, the inputs are optional."""
        columns, parts = self.predictor.columns, []
        for name in names:
            if name in columns.levels:
                parts.append(category_codes(columns, name, self._input(name, TensorProto.STRING)))
            else:
                parts.append(
                    self._input(name, self.kind) if zeros is None else zeros + self._input(name, self.kind, True)
                )
        columns.blank_missing_codes(table := np.hstack(parts), names, self.predictor.missing_codes)
        blank_out_of_range(table := _as_typed(table) if self.kind == FLOAT else table, columns.limits_of(names))
        return table

    def _input(self, name: str, kind: int, optional: bool = False) -> Tensor:
        symbol = self.graph.symbol(kind, (ROWS, 1), name)
        self.inputs.append(declare(symbol, [f"n_{len(self.inputs)}" if optional else "n", 1]))
        if optional:
            self.defaults.append(helper.make_tensor(name, kind, [1, 1], [np.nan]))
        return symbol

    def _output(self, name: str, value: Tensor, shape: list) -> None:
        named = self.graph.symbol(value.kind, value.shape, unused_name(name, self.taken))
        self.outputs.append(declare(self.graph.node("Identity", [value], [named])[0], shape))


def _as_typed(single: Tensor) -> Tensor:
    """The short decimal that a float32 stands for, if there is one: 0.1 must not lie above a limit of 0.1."""
    best, exponent = single, np.floor(np.log10(abs(single) + 1e-30))
    for digits in (7, 6):
        scale = 10.0 ** np.clip(digits - 1 - exponent, 0, 22)
        decimal = np.rint(single * scale) / scale
        best = np.where(decimal.astype(np.float32) == single, decimal, best)
    return best
