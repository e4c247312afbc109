"""Adam beside scikit-learn's MLPRegressor: the same rows, settings and epochs, on one thread."""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from setpoint.models import MLP


class Shape(NamedTuple):
    rows: int
    inputs: int
    hidden: tuple[int, ...]
    targets: int
    activation: str
    batch_size: int
    epochs: int


SHAPES = [
    Shape(800, 22, (22, 22, 22), 1, "sigmoid", 32, 500),
    Shape(800, 3, (8,), 1, "tanh", 32, 500),
    Shape(2000, 10, (16, 16), 4, "tanh", 32, 200),
    Shape(2000, 10, (32, 32), 1, "relu", 32, 200),
    Shape(800, 22, (22, 22, 22), 1, "sigmoid", 8, 150),
    Shape(5000, 22, (22, 22, 22), 1, "sigmoid", 200, 200),
    Shape(2000, 30, (64, 64), 1, "relu", 32, 100),
    Shape(2000, 30, (128, 128), 1, "tanh", 64, 100),
]
LEARNING_RATE = 1e-3


def make_table(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Smooth targets with some noise, standardised so that both libraries meet the same problem."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(shape.rows, shape.inputs))
    first, second = x @ rng.normal(size=(2, shape.inputs, shape.targets)) / np.sqrt(shape.inputs)
    y = np.sin(first) + np.tanh(second) + 0.1 * rng.normal(size=first.shape)
    return (x - x.mean(axis=0)) / x.std(axis=0), ((y - y.mean(axis=0)) / y.std(axis=0)).squeeze()


def measure(model: Any, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The seconds that a fit takes, and its mean squared error."""
    start = time.process_time()
    model.fit(x, y)
    return time.process_time() - start, float(np.mean((model.predict(x) - y) ** 2))


def compare(shape: Shape) -> str:
    x, y = make_table(shape)
    ours = MLP(
        hidden=shape.hidden,
        activation=shape.activation,
        trainer="adam",
        epochs=shape.epochs,
        batch_size=shape.batch_size,
        learning_rate=LEARNING_RATE,
        early_stopping=False,
        random_state=0,
    )
    theirs = MLPRegressor(
        hidden_layer_sizes=shape.hidden,
        activation=shape.activation.replace("sigmoid", "logistic"),
        max_iter=shape.epochs,
        n_iter_no_change=shape.epochs,
        batch_size=shape.batch_size,
        learning_rate_init=LEARNING_RATE,
        random_state=0,
    )
    ours.fit(x, y)  # compiles the kernel, or loads it
    our_seconds, our_loss = measure(ours, x, y)
    their_seconds, their_loss = measure(theirs, x, y)
    network = f"{'-'.join(map(str, shape.hidden))} {shape.activation}"
    return (
        f"| {shape.rows} x {shape.inputs} → {shape.targets} | {network} | {shape.batch_size} | {shape.epochs} "
        f"| {our_seconds:.3f} | {their_seconds:.2f} | {their_seconds / our_seconds:.0f}x "
        f"| {our_loss:.4f} | {their_loss:.4f} |"
    )


def main() -> None:
    print("| Table | Network | Batch | Epochs | setpoint, s | scikit-learn, s | Speed-up | Our MSE | Their MSE |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # running out of epochs is the plan
        for shape in SHAPES:
            print(compare(shape), flush=True)


if __name__ == "__main__":
    main()
