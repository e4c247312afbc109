"""A family of simulated tables, static and dynamic, of 20 to 20,000 rows, with drift, shifts and outliers."""

import numpy as np
import pandas as pd
from accuracy_tasks import WARM_UP, Task
from scipy.signal import lfilter

SHAPES = ("linear", "sparse", "gentle", "kinetic", "peaked", "regimes")
TEST_ROWS = 400


def static_table(seed: int) -> Task:
    """Inputs follow a few hidden causes. In half of the tables, the test rows reach beyond the training rows."""
    rng = np.random.default_rng([1, seed])
    rows, inputs = _log_uniform(rng, 20, 20_000, 2.5), _log_uniform(rng, 3, 80)
    causes = inputs if rng.random() < 0.35 else int(rng.integers(2, min(inputs, 8) + 1))
    hidden = rng.normal(size=(rows + TEST_ROWS, causes))
    if is_shifted := rng.random() < 0.5:
        hidden[rows:] = hidden[rows:] * rng.uniform(1, 1.5) + rng.normal(0, 1.5 / causes**0.5, causes)
    mixing = np.eye(inputs) if causes == inputs else rng.normal(size=(causes, inputs)) / causes**0.5
    x = hidden @ mixing + rng.choice([0.03, 0.1, 0.4]) * rng.normal(size=(len(hidden), inputs))
    shape = SHAPES[seed % len(SHAPES)]
    y = _standard(_response(x if rng.random() < 0.6 else hidden, shape, rng))
    table = _table(x, y + _log_uniform(rng, 5, 500) / 1000 * _noise(len(y), rows, rng))
    return Task(f"{shape}{'-shifted' * is_shifted} {rows}x{inputs}", table[:rows], table[rows:], ["y"])


def dynamic_table(seed: int) -> Task:
    """Each input acts through its own dead time and lags. A disturbance that nobody logs wanders on top."""
    rng = np.random.default_rng([2, seed])
    rows, inputs = _log_uniform(rng, 100, 20_000, 2.5), _log_uniform(rng, 1, 16)
    length, pace = rows + WARM_UP + max(rows // 2, 100), _log_uniform(rng, 2, min(rows / 8, 50))
    x = np.column_stack([_moves(length, pace * rng.uniform(0.5, 3), rng) for _ in range(inputs)])
    x += rng.choice([0, 0.7]) * np.outer(_wander(length, 3 * pace, rng), rng.normal(size=inputs))
    if is_shifted := rng.random() < 0.35:
        x[rows:] += np.outer(1 - np.exp(-np.arange(length - rows) / pace), rng.normal(0, 1, inputs))
    shape, acting = SHAPES[seed % len(SHAPES)], x[:, : int(rng.integers(1, min(inputs, 5) + 1))]
    if rng.random() < 0.5:
        y = _lagged(_response(acting, shape, rng), pace, rng)
    else:
        y = _response(np.column_stack([_lagged(column, pace, rng) for column in acting.T]), shape, rng)
    drift = rng.choice([0, 0.1, 0.25, 0.5])
    y = _standard(y) + drift * _wander(length, rows * rng.choice([0.02, 0.2, 2]), rng)
    table = _table(x, y + _log_uniform(rng, 20, 300) / 1000 * _noise(length, rows, rng))
    name = f"{shape}{'-shifted' * is_shifted} {rows}x{inputs}, drift {drift}"
    return Task(name, table[:rows], table[rows:], ["y"], ordered=True)


def _response(x: np.ndarray, shape: str, rng: np.random.Generator) -> np.ndarray:
    few = x[:, rng.integers(x.shape[1], size=4)]
    dense, sparse = _standard(x @ rng.normal(size=x.shape[1])), _standard(few @ rng.normal(size=4))
    a, b, c, d = few.T
    return {
        "linear": dense,
        "sparse": sparse,
        "gentle": dense + rng.uniform(0.02, 0.2) * (a * b + c**2 / 2),
        "kinetic": 1 - np.exp(-np.exp(0.6 * sparse - 0.4)) / (1 + np.exp(d - 2)),
        "peaked": np.exp(-((a - 0.5) ** 2 + b**2) / 3) + 0.15 * c * np.tanh(d),
        "regimes": np.where(a > 0.3, 1 + 0.5 * b, np.maximum(c, 0)) + 0.3 * sparse,
    }[shape]


def _moves(length: int, dwell: float, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return _wander(length, dwell, rng)
    return rng.normal(size=length + 1)[np.cumsum(rng.random(length) < 1 / dwell)]


def _wander(length: int, time_constant: float, rng: np.random.Generator) -> np.ndarray:
    return _standard(_first_order(rng.normal(size=length) * (np.arange(length) > 0), time_constant))


def _lagged(signal: np.ndarray, pace: float, rng: np.random.Generator) -> np.ndarray:
    """Of first or second order, or ringing."""
    signal = signal[np.maximum(np.arange(len(signal)) - int(rng.integers(pace / 2 + 2)), 0)]
    if (form := rng.random()) < 0.15:
        poles = np.poly(np.exp(np.array([-0.4 + 1j, -0.4 - 1j]) / pace)).real
        return signal[0] + lfilter([poles.sum()], poles, signal - signal[0])
    signal = _first_order(signal, pace * rng.uniform(0.3, 1.5))
    return _first_order(signal, pace * rng.uniform(0.1, 0.6)) if form < 0.55 else signal


def _first_order(signal: np.ndarray, time_constant: float) -> np.ndarray:
    pole = np.exp(-1 / time_constant)
    return signal[0] + lfilter([1 - pole], [1, -pole], signal - signal[0])


def _noise(length: int, rows: int, rng: np.random.Generator) -> np.ndarray:
    """A third of the tables have outliers among their training rows."""
    is_outlier = (rng.random(length) < rng.choice([0, 0, 0.03])) & (np.arange(length) < rows)
    return rng.normal(size=length) * np.where(is_outlier, 8, 1)


def _table(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(50 + 5 * x).add_prefix("x").assign(y=20 + 2 * y)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _log_uniform(rng: np.random.Generator, low: float, high: float, toward_low: float = 1) -> int:
    return int(low * (high / low) ** (rng.random() ** toward_low))
