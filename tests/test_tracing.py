"""Array code gives the same numbers when it is traced, and each compiled kernel those of its plain twin."""

import numpy as np
import pytest
from onnx_support import traced

from setpoint.common.tracing import on_rows, until_done
from setpoint.predictor import filters
from setpoint.predictor.cores import recurrence

TABLE = np.arange(12.0).reshape(4, 3)


def written(x):
    y = x.copy()
    y[:, [2, 0]] = x[:, :2] * 2
    y[:, 0] = 7
    y[y < -1] = np.nan
    y[..., 1:3] = y[:, :1]
    return y + x


def changed_through_another_name(x):
    y = alias = x + 1
    alias *= 2
    return y


def halved_until_small(x):
    y, done = until_done(3, lambda y, limit: (y / 2, (abs(y) < limit).all(axis=1)), x, abs(x[:, :1]))
    return np.column_stack([y, done])


@pytest.mark.parametrize(
    "function",
    [
        written,
        changed_through_another_name,
        halved_until_small,
        lambda x: on_rows(x[:, 0] > 0, np.tanh, x, x * 3),
        lambda x: on_rows(x[:, 0] > 99, np.tanh, x, x * 3),
        lambda x: np.hstack([x[:, ::-1], x[:, 2:0:-1], x[:, -3::2], x[:, [True, False, False, True]]]),
        lambda x: np.einsum("ri,ij->jr", x, TABLE).T + np.einsum("ri,i->r", x, TABLE[:, 0])[:, None],
        lambda x: np.asarray(TABLE, like=x)[x.argmin(axis=1)] * np.prod(x, axis=-1, keepdims=True),
        lambda x: x[np.arange(x.shape[0], like=x), (-x).argmin(axis=1)] + np.mean(np.ceil(x), axis=1),
        lambda x: np.maximum.accumulate(np.moveaxis(x, 1, 0)) + np.interp(x.T, [-1, 0, 2], [3, 1, 5]),
        lambda x: np.linalg.solve(x.reshape(-1, 2, 2) + 9 * np.eye(2), x[:, :2, None]),
        lambda x: np.log1p(np.square(x)) * np.ones_like(x) + x.astype(np.float32) + x.astype(int),
    ],
)
def test_traced_code_gives_numpys_numbers(function):
    x = np.random.default_rng(0).normal(0, 2, (9, 4))
    np.testing.assert_allclose(traced(function, x), function(x), rtol=1e-12, strict=True)


def through_a_view(x):
    y = x.copy()
    y[:, :2][:, 0] = 1
    return y


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (through_a_view, "writes to a slice"),
        (lambda x: x + np.ones((len(x), 1)), "counts the rows"),
        (lambda x: x if x.sum() > 0 else -x, "values in Python"),
        (lambda x: x[1:], "slice of the rows"),
        (np.cumsum, "cumsum has no translation"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, why):
    with pytest.raises(NotImplementedError, match=why):
        traced(function, np.ones((3, 4)))


@pytest.mark.parametrize("activation", recurrence.CODES.values())
def test_the_narx_kernel_repeats_its_step(activation):
    rng, limit = np.random.default_rng(0), np.full(2, 2.0)
    loop = recurrence.Loop(rng.normal(0, 0.5, (6, 5)), rng.normal(size=(3, 2)), activation, -limit, limit)
    drive, state = rng.normal(size=(30, 5)), rng.normal(size=(1, 6))
    drive[12, 0] = np.nan
    units, _ = recurrence.run(loop, drive, np.arange(30) == 0, state)
    assert 0 < (abs(units[:, :2]) == 2).mean() < 1
    for row, expected in zip(drive, units, strict=True):
        own = recurrence.step(loop, row[None], state)
        state = recurrence.next_state(loop, own, state)
        assert own[0] == pytest.approx(expected, abs=1e-9)


def test_the_kalman_kernel_repeats_its_step():
    rng, rows = np.random.default_rng(0), np.arange(200)
    # The last regressor is never excited, so that its variance grows to the limit.
    regressors = np.column_stack([np.ones(200), rng.normal(size=200), np.zeros(200)])
    regressors[-5:, 2] = 1
    errors = rng.standard_t(2, 200)
    weights, covariance = filters.kalman_prior(3)
    in_place = filters.kalman_prior(3)
    for row in rows:
        weights, covariance = filters.kalman_step(weights, covariance, regressors[row], errors[row])
        filters.kalman_update(*in_place, regressors[row], errors[row])
        assert in_place[0] == pytest.approx(weights, abs=1e-9)
