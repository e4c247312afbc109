"""The three jobs that ONNX has operators of its own for. Importing this registers the two that replace a function."""

import numpy as np
from onnx import numpy_helper

from setpoint.common.columns import UNSEEN, Columns
from setpoint.common.names import fold
from setpoint.predictor.cores.neighbours import smallest
from setpoint.predictor.cores.trees import Trees, sum_of_leaves
from setpoint.predictor.onnx.functions import DOUBLE, FLOAT, INT, Tensor
from setpoint.predictor.onnx.graph import Symbol


def category_codes(columns: Columns, name: str, text: Tensor) -> Tensor:
    """ONNX cannot fold text, so the usual spellings of each level are listed."""
    spellings = (str, fold, str.lower, str.upper, str.title, str.capitalize)
    keys = sorted({spell(level) for level in columns.levels[name] for spell in spellings})
    return text.graph.op(
        "LabelEncoder",
        text,
        kind=INT,
        domain="ai.onnx.ml",
        keys_strings=keys,
        values_int64s=columns.codes(name, keys).astype(int).tolist(),
        default_int64=int(UNSEEN),
    )


@smallest.register(Symbol)
def _top_k(values: Tensor, count: int) -> Tensor:
    outputs = [values.graph.symbol(kind, (values.shape[0], count)) for kind in (DOUBLE, INT)]
    return values.graph.node("TopK", [values, [count]], outputs, largest=0)[1]


@sum_of_leaves.register(Symbol)
def _tree_ensemble(x: Tensor, core: Trees) -> Tensor:
    nodes, leaf = np.arange(len(core.feature)), core.feature < 0
    tree = np.searchsorted(core.roots, nodes, side="right") - 1
    own, child = nodes - core.roots[tree], core.child - core.roots[tree]
    return x.graph.op(
        "TreeEnsembleRegressor",
        x.astype(np.float32),  # rounded as when the trees were grown, yet summed in double precision
        kind=FLOAT,
        shape=(x.shape[0], core.targets),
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
