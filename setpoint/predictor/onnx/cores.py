"""Cores without a memory of their own: from (rows, features) to (rows, targets)."""

from functools import reduce, singledispatch
from typing import Any

import numpy as np
from onnx import numpy_helper

from setpoint.common.arrays import squared_distances
from setpoint.common.errors import InputError
from setpoint.predictor.cores.gaussian_process import Kernel, matern
from setpoint.predictor.cores.neighbours import Neighbours
from setpoint.predictor.cores.network import Network
from setpoint.predictor.cores.polynomial import Polynomial
from setpoint.predictor.cores.rbf import Rbf
from setpoint.predictor.cores.trees import Trees
from setpoint.predictor.onnx.graph import DOUBLE, FLOAT, INT, Tensor


@singledispatch
def predict(core: Any, x: Tensor) -> Tensor:
    raise InputError(f"This model holds a member of the kind {type(core).__name__}, which cannot be exported.")


@predict.register
def _network(core: Network, x: Tensor) -> Tensor:
    return core.signals(x)[-1]


@predict.register
def _rbf(core: Rbf, x: Tensor) -> Tensor:
    return core.activations(x) @ core.weights + x @ core.slopes + core.intercept


@predict.register
def _polynomial(core: Polynomial, x: Tensor) -> Tensor:
    zeros = np.zeros_like(x[:, :1])
    if not len(core.terms):
        return zeros + core.intercept
    padded = np.hstack([x, zeros + 1])
    return reduce(np.multiply, (padded[:, factor] for factor in core.terms.T)) @ core.weights + core.intercept


@predict.register
def _kernel(core: Kernel, x: Tensor) -> Tensor:
    curved = [
        matern(np.sqrt(squared_distances(x * stretch, core.centres * stretch))) @ weights[:, None]
        for stretch, weights in zip(core.stretch, core.weights, strict=True)
    ]
    return np.hstack(curved) + x @ core.slopes + core.intercept


@predict.register
def _neighbours(core: Neighbours, x: Tensor) -> Tensor:
    graph, distances, means = x.graph, core.distances(x), []
    for values in core.y.T:
        if not len(known := np.flatnonzero(np.isfinite(values))):
            means.append(np.zeros_like(x[:, :1]))
            continue
        count = min(core.count, len(known))
        outputs = [graph.symbol(DOUBLE), graph.symbol(INT)]
        nearest = graph.several("TopK", [distances[:, known], [count]], outputs, largest=0)[1]
        means.append(graph.number(values[known])[nearest].sum(axis=1, keepdims=True) / count)
    return np.hstack(means)


@predict.register
def _trees(core: Trees, x: Tensor) -> Tensor:
    nodes, leaf = np.arange(len(core.feature)), core.feature < 0
    tree = np.searchsorted(core.roots, nodes, side="right") - 1
    own, child = nodes - core.roots[tree], core.child - core.roots[tree]
    return x.graph.op(
        "TreeEnsembleRegressor",
        x.cast(FLOAT).cast(DOUBLE),  # rounded as when the trees were grown, yet summed in double precision
        kind=FLOAT,
        domain="ai.onnx.ml",
        n_targets=core.targets,
        nodes_treeids=tree.tolist(),
        nodes_nodeids=own.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=np.maximum(core.feature, 0).tolist(),
        nodes_values_as_tensor=numpy_helper.from_array(np.where(leaf, 0, core.threshold).astype(float)),
        nodes_truenodeids=np.where(leaf, 0, child).tolist(),
        nodes_falsenodeids=np.where(leaf, 0, child + 1).tolist(),
        target_treeids=tree[leaf].tolist(),
        target_nodeids=own[leaf].tolist(),
        target_ids=core.owners[tree[leaf]].tolist(),
        target_weights_as_tensor=numpy_helper.from_array(core.value[leaf].astype(float)),
    ).cast(DOUBLE)
