"""Running graphs in onnxruntime."""

import onnx
import onnxruntime

from setpoint.predictor.onnx.functions import DOUBLE, ROWS
from setpoint.predictor.onnx.graph import Graph, declare


def start(proto):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def traced(function, x):
    """`function(x)`, by way of a graph."""
    graph, make = Graph("~"), onnx.helper
    result = function(given := graph.symbol(DOUBLE, (ROWS, x.shape[1]), "x"))
    body = make.make_graph(graph.nodes, "part", [declare(given)], [declare(result)], graph.constants.values())
    return start(make.make_model(body, opset_imports=[make.make_opsetid("", 18)], ir_version=8)).run(None, {"x": x})[0]
