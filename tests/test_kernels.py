"""The compiled kernels beside plain NumPy twins, which share no code with them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setpoint.models.kernels import layout
from setpoint.models.kernels.descent import RULES, Optimiser, descend, squared_error
from setpoint.predictor.cores.network import Network, count_weights

FUNCTIONS = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh, "relu": lambda z: z * (z > 0)}
SLOPES = {"sigmoid": lambda z: 1 / (2 + 2 * np.cosh(z)), "tanh": lambda z: np.cosh(z) ** -2, "relu": lambda z: z > 0}
RATE, MOMENTUM, DECAY = 0.01, 0.8, 0.02


def plain_error_and_gradient(sizes, activation, weights, x, y):
    matrices, inputs, sums = [], [], []
    for size in sizes[1:]:
        inputs.append(np.column_stack([FUNCTIONS[activation](sums[-1]) if sums else x, np.ones(len(x))]))
        matrix, weights = np.split(weights, [inputs[-1].shape[1] * size])
        matrices.append(matrix.reshape(-1, size))
        sums.append(inputs[-1] @ matrices[-1])
    error = delta = np.nan_to_num(sums[-1] - y)
    gradients = []
    for layer in reversed(range(len(matrices))):
        gradients.insert(0, (inputs[layer].T @ delta).ravel())
        if layer:
            delta = delta @ matrices[layer][:-1].T * SLOPES[activation](sums[layer - 1])
    return np.sum(error**2), np.concatenate(gradients)


def plain_descent(network, x, y, rule, batch_size, orders):
    weights, mean, square, step, errors = network.weights.copy(), 0, 0, 0, []
    for order in orders:
        errors.append(0)
        for start in range(0, len(order), batch_size):
            rows, step = order[start : start + batch_size], step + 1
            error, gradient = plain_error_and_gradient(network.sizes, network.activation, weights, x[rows], y[rows])
            errors[-1] += error
            gradient = gradient / y[rows].size + DECAY * weights
            if rule == "momentum":
                mean = MOMENTUM * mean + gradient
                weights -= RATE * mean
                continue
            mean = MOMENTUM * mean + (1 - MOMENTUM) * gradient
            square = 0.999 * square + 0.001 * gradient**2
            direction = mean / (1 - MOMENTUM**step)
            if rule == "nadam":
                ahead = MOMENTUM * mean / (1 - MOMENTUM ** (step + 1))
                direction = ahead + (1 - MOMENTUM) * gradient / (1 - MOMENTUM**step)
            weights -= RATE * np.sqrt(1 - 0.999**step) * direction / (np.sqrt(square) + 1e-8)
    return weights, errors


def make_problem(sizes, activation, rows, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
    y[rng.random(y.shape) < 0.2] = np.nan
    return Network(sizes, activation, rng.normal(scale=0.25, size=count_weights(sizes))), x, y


def make_optimiser(network, rule, batch_size):
    weights = layout.pack_weights(network)
    moments = (layout.aligned_zeros(len(weights)) for _ in range(3))
    return Optimiser(RULES[rule], batch_size, MOMENTUM, DECAY, weights, *moments, np.ones(2), np.ones(1, np.uint64))


def unpack_weights(packed, like):
    return replace(like, weights=packed[layout.real_weights(like)].astype(np.float64))


def run_epoch(network, optimiser, x, y, fitted, validation):
    errors, best = np.empty((1, 2)), np.empty_like(optimiser.weights)
    space, table = layout.make_workspace(network), layout.pack_rows(x, y)
    descend(space, optimiser, table, fitted, validation, np.array([RATE]), errors, best)
    return unpack_weights(best, network), *errors[0]


def kernel_error(network, x, y, rows):
    return squared_error(layout.make_workspace(network), layout.pack_weights(network), layout.pack_rows(x, y), rows)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize(
    ("sizes", "batch_size"), [((5, 7, 19, 3), 32), ((1, 1), 1), ((15, 16, 33, 17), 45), ((22, 50, 1), 500)]
)
def test_epochs_match_the_twin(rule, activation, sizes, batch_size):
    network, x, y = make_problem(sizes, activation, rows=110)
    optimiser, fitted, validation = make_optimiser(network, rule, batch_size), np.arange(9, 110), np.arange(9)
    orders, errors = [], []
    for _ in range(3):
        trained, error, validation_error = run_epoch(network, optimiser, x, y, fitted, validation)
        orders.append(fitted.copy())
        errors.append(error)

    weights, plain_errors = plain_descent(network, x, y, rule, batch_size, orders)
    np.testing.assert_allclose(trained.weights, weights, atol=1e-4)
    np.testing.assert_allclose(errors, plain_errors, rtol=1e-4)
    assert validation_error == pytest.approx(
        plain_error_and_gradient(sizes, activation, weights, x[:9], y[:9])[0], rel=1e-4
    )
    assert not optimiser.weights[~layout.real_weights(network)].any()
    assert sorted(orders[2]) == list(range(9, 110))
    assert (orders[1] != orders[2]).mean() > 0.9


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    sizes=st.lists(st.integers(1, 50), min_size=2, max_size=5).map(tuple),
    activation=st.sampled_from(list(FUNCTIONS)),
    rows=st.integers(1, 100),
)
def test_error_and_gradient_match_the_twin_on_any_shape(sizes, activation, rows):
    network, x, y = make_problem(sizes, activation, rows)
    error, gradient = plain_error_and_gradient(sizes, activation, network.weights, x, y)
    assert kernel_error(network, x, y, np.arange(rows)) == pytest.approx(error, rel=1e-4, abs=1e-6)

    optimiser = make_optimiser(network, "adam", batch_size=rows)
    run_epoch(network, optimiser, x, y, np.arange(rows), np.arange(0))
    found = unpack_weights(optimiser.gradient, network).weights
    np.testing.assert_allclose(found, gradient, atol=1e-4 * (1 + np.abs(gradient).max()))


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_rational_activations_are_accurate_everywhere(activation):
    one_unit = Network((1, 1, 1), activation, np.array([1.0, 0.0, 1.0, 0.0]))
    x = np.r_[np.linspace(-20, 20, 801), -500, 1e30][:, None]
    errors = [kernel_error(one_unit, x, FUNCTIONS[activation](x), np.array([row])) for row in range(len(x))]
    assert np.sqrt(max(errors)) < 2e-6


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_a_nan_weight_is_not_hidden_by_the_activation(activation):
    network = Network((1, 1, 1), activation, np.array([np.nan, 0.0, 1.0, 0.0]))
    assert np.isnan(kernel_error(network, np.ones((1, 1)), np.ones((1, 1)), np.arange(1)))


@pytest.mark.parametrize("rule", RULES)
def test_idle_weights_and_moments_never_become_denormal(rule):
    network, x, y = make_problem((2, 3, 1), "relu", rows=500)
    optimiser = make_optimiser(network, rule, batch_size=1)
    for _ in range(20):
        run_epoch(network, optimiser, x, y * np.nan, np.arange(500), np.arange(0))
        values = np.abs([optimiser.weights, optimiser.mean, optimiser.mean_square])
        assert not ((values > 0) & (values < np.finfo(np.float32).tiny)).any()
