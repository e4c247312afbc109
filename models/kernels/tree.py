"""Growing one extremely randomised tree (Geurts, Ernst and Wehenkel 2006)."""

import numpy as np

from setpoint.common.compiling import compiled


@compiled(fastmath=True, error_model="numpy")
def grow_tree(
    columns: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    rows: np.ndarray,
    tries: int,
    depth: int,
    leaf: int,
    prior: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node takes the best of `tries` features, each cut at a random point. Reorders `rows`.

    `columns` is (features, rows). A node's value is its weighted mean, shrunk by `prior` rows of zero.
    Returns each node's feature (-1 for a leaf), threshold, first child (the second follows it) and value.
    """
    most = min(2 * len(rows), 2 ** min(depth + 1, 30))
    feature, threshold = np.full(most, -1, np.int32), np.zeros(most, np.float32)
    child, value = np.zeros(most, np.int32), np.zeros(most, np.float32)
    spans = np.zeros((most, 3), np.int64)  # first row, end, depth
    spans[0, 1] = len(rows)
    order = np.arange(len(columns))
    x, own_weight, own_sum = (
        np.empty(len(rows), np.float32),
        np.empty(len(rows), np.float32),
        np.empty(len(rows), np.float32),
    )
    node, nodes = -1, 1
    while (node := node + 1) < nodes:
        first, end, level = spans[node, 0], spans[node, 1], spans[node, 2]
        own, size, mass, total, varies = rows[first:end], end - first, 0.0, 0.0, False
        for i in range(size):
            own_weight[i], own_sum[i] = weight[own[i]], weight[own[i]] * y[own[i]]
            mass, total, varies = mass + own_weight[i], total + own_sum[i], varies | (y[own[i]] != y[own[0]])
        value[node] = total / (mass + prior)
        if level == depth or size < 2 * leaf or not varies:
            continue
        best, tried = np.float32(-1), 0
        for place in range(len(order)):
            pick = place + int(rng.random() * (len(order) - place))
            order[place], order[pick] = order[pick], order[place]
            column = columns[order[place]]
            low = high = column[own[0]]
            for i in range(size):
                x[i] = column[own[i]]
                low, high = min(low, x[i]), max(high, x[i])
            if low == high:
                continue
            cut = np.float32(low + rng.random() * (high - low))
            count, left_mass, left_total = np.float32(0), np.float32(0), np.float32(0)
            for i in range(size):
                left = np.float32(x[i] <= cut)
                count, left_mass, left_total = (
                    count + left,
                    left_mass + left * own_weight[i],
                    left_total + left * own_sum[i],
                )
            if leaf <= count <= size - leaf:
                gain = left_total**2 / (left_mass + prior) + (total - left_total) ** 2 / (mass - left_mass + prior)
                if gain > best:
                    best, feature[node], threshold[node] = gain, order[place], cut
            if (tried := tried + 1) >= tries and best >= 0:
                break
        if best < 0:
            continue
        middle, column = 0, columns[feature[node]]
        for i in range(size):
            if column[own[i]] <= threshold[node]:
                own[i], own[middle] = own[middle], own[i]
                middle += 1
        child[node] = nodes
        spans[nodes, 0], spans[nodes, 1], spans[nodes, 2] = first, first + middle, level + 1
        spans[nodes + 1, 0], spans[nodes + 1, 1], spans[nodes + 1, 2] = first + middle, end, level + 1
        nodes += 2
    return feature[:nodes].copy(), threshold[:nodes].copy(), child[:nodes].copy(), value[:nodes].copy()
