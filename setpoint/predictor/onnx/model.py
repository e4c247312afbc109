"""The ONNX model as callers see it: inputs, outputs and metadata."""

import json
from math import prod

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from setpoint import __version__
from setpoint.predictor.onnx.columns import as_typed, codes, within_ranges
from setpoint.predictor.onnx.graph import DOUBLE, FLOAT, INT, Graph, Tensor, declare
from setpoint.predictor.onnx.predictor import predict
from setpoint.predictor.onnx.stream import Stream
from setpoint.predictor.predictor import Predictor

_OPSETS, _IR_VERSION = {"": 18, "ai.onnx.ml": 3}, 8
_BLOCK_ROWS = 512  # bounds the memory that distances to the training rows take


def to_onnx(predictor: Predictor, double: bool = False) -> ModelProto:
    return _Builder(predictor, DOUBLE if double else FLOAT).build()


class _Builder:
    def __init__(self, predictor: Predictor, kind: int) -> None:
        self.predictor, self.kind = predictor, kind
        self.in_time = predictor.needs_history
        self.clock = predictor.clock if self.in_time else None
        self.seasonal = any(member.season for member in predictor.blend.members)
        self.measured = [predictor.targets[feedback.target] for feedback in predictor.bias_updates]
        self.taken = [*predictor.columns.sources, *self.measured, *([self.clock.column] if self.clock else [])]
        prefix = "~"
        while any(name.startswith(prefix) for name in self.taken):
            prefix += "~"
        self.graph = Graph(prefix)
        self.rounding = 2.0**-23 if kind == FLOAT else 0.0
        self.inputs, self.outputs, self.defaults = [], [], []  # type: ignore[var-annotated]
        self.metadata: dict[str, object] = {"targets": predictor.targets, "categories": predictor.columns.levels}

    def build(self) -> ModelProto:
        columns, graph, targets = self.predictor.columns, self.graph, len(self.predictor.targets)
        raw = self._table(list(columns.sources))
        rows = graph.op("Shape", raw, kind=INT)[0]
        table, state = self._in_turn(raw, rows) if self.in_time else (self._in_blocks(raw, rows), None)
        table = graph.op("Slice", table.reshape(-1, 3 * targets + 1), [0], rows[None], [0])
        for place, name in enumerate(("targets", "low", "high")):
            self._output(name, table[:, place * targets : (place + 1) * targets].cast(self.kind), ["n", targets])
        self._output("in_domain", table[:, -1:] == 1, ["n", 1])
        if state:
            self._output("next_state", *state)
        constants = [*self.defaults, *graph.constants.values()]
        model = helper.make_model(
            helper.make_graph(graph.nodes, "setpoint", self.inputs, self.outputs, constants),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="setpoint",
            producer_version=__version__,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in self.metadata.items()})
        return model

    def _in_blocks(self, raw: Tensor, rows: Tensor) -> Tensor:
        """The last block is filled up with copies of the last row."""
        points = max((prod(map(len, lattice.knots)) for lattice in self.predictor.lattices), default=1)
        size = np.clip(rows, 1, max(_BLOCK_ROWS // points, 1))
        within = self.graph.op("Range", 0, size.cast(INT), 1, kind=INT)

        def block(turn: Tensor) -> list[Tensor]:
            return [predict(self.predictor, raw[np.minimum(turn * size + within, rows - 1)], None, None, self.rounding)]

        return self.graph.loop(np.floor((rows + size - 1) / size).cast(INT), block, [])[0]

    def _in_turn(self, raw: Tensor, rows: Tensor) -> tuple[Tensor, tuple[Tensor, list[int]]]:
        """The rows follow each other. Gives their results, and the state after the last with its shape."""
        zeros, size = np.zeros_like(raw[:, :1]), 0
        seconds = zeros + (self._input(self.clock.column, DOUBLE, not self.seasonal) if self.clock else np.nan)
        seconds = np.where(np.isfinite(seconds), seconds, np.nan)
        measured = self._table(self.measured, zeros) if self.measured else zeros
        state = self.graph.symbol(DOUBLE, self._unused("state"))

        def step(turn: Tensor, before: Tensor) -> list[Tensor]:
            nonlocal size
            stream = Stream(before, seconds[turn[None]], self.clock, self.seasonal)
            result = predict(self.predictor, raw[turn[None]], measured[turn[None]], stream, self.rounding)
            size = stream.size
            return [stream.next_state(), result]

        after, table = self.graph.loop(rows, step, [state])
        self.inputs.append(declare(state, [size]))
        self.defaults.append(numpy_helper.from_array(np.zeros(size), state.name))
        self.metadata["state"] = {"input": state.name, "output": self._unused("next_state"), "size": size}
        self.metadata["measured"] = self.measured
        if self.clock:
            self.metadata["time"] = {"input": self.clock.column, "step_seconds": self.clock.step}
        return table, (after, [size])

    def _table(self, names: list[str], zeros: Tensor = None) -> Tensor:
        """With a column of `zeros` to give their length, the inputs are optional."""
        columns, parts = self.predictor.columns, []
        for name in names:
            if name in columns.levels:
                parts.append(codes(columns, name, self._input(name, TensorProto.STRING)))
            else:
                parts.append(
                    self._input(name, self.kind) if zeros is None else zeros + self._input(name, self.kind, True)
                )
        table = np.hstack(parts)
        for code in self.predictor.missing_codes:  # rounded as the inputs are
            coded = self.graph.number([np.nan if name in columns.levels else code for name in names]).cast(self.kind)
            table = np.where(table == coded, np.nan, table)
        return within_ranges(columns, names, as_typed(table) if self.kind == FLOAT else table)

    def _input(self, name: str, kind: int, optional: bool = False) -> Tensor:
        symbol = self.graph.symbol(kind, name)
        self.inputs.append(declare(symbol, [f"n_{len(self.inputs)}" if optional else "n", 1]))
        if optional:
            self.defaults.append(helper.make_tensor(name, kind, [1, 1], [np.nan]))
        return symbol

    def _output(self, name: str, value: Tensor, shape: list) -> None:
        self.outputs.append(declare(self.graph.op("Identity", value, kind=value.kind, name=self._unused(name)), shape))

    def _unused(self, name: str) -> str:
        """The user's columns keep their names."""
        return self._unused(name + "_") if name in self.taken else name
