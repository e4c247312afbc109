"""Population training as published, beside PyGAD, niapy and back-propagation, on one thread.

Name `genetic`, `firefly` or `equal-time` on the command line to run only that part.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pygad
from niapy.algorithms.basic import FireflyAlgorithm
from niapy.problems import Problem
from niapy.task import Task
from threadpoolctl import threadpool_limits

from setpoint.models import MLP
from setpoint.models.mlp.training import random_network
from setpoint.models.trainers.population import PopulationTrainer
from setpoint.models.trainers.registry import TRAINERS
from setpoint.predictor.cores.network import Network, count_weights

SIZES, ROWS, POPULATION, GENERATIONS = (4, 16, 16, 1), 4000, 100, 100
SECONDS = 0.5


def make_table() -> tuple[np.ndarray, np.ndarray]:
    """Twice ROWS of a smooth, noisy target, standardised by the first half so that all meet the same problem."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (2 * ROWS, SIZES[0]))
    y = np.sin(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + np.tanh(2 * x[:, 3]) + 0.1 * rng.normal(size=len(x))
    return (x - x[:ROWS].mean(axis=0)) / x[:ROWS].std(axis=0), (y - y[:ROWS].mean()) / y[:ROWS].std()


(X, TEST_X), (Y, TEST_Y) = (np.split(part, 2) for part in make_table())


def plain_loss(weights: np.ndarray) -> float:
    """As most users would write it."""
    *hidden, (output_matrix, output_bias) = Network(SIZES, "tanh", weights).layers()
    signal = X
    for matrix, bias in hidden:
        signal = np.tanh(signal @ matrix + bias)
    return float(np.mean(((signal @ output_matrix + output_bias)[:, 0] - Y) ** 2))


def tuned_loss(precision: type) -> Callable[[np.ndarray], float]:
    """As an expert would: rows along the fast axis, and no large array allocated in a call."""
    inputs, target = np.array(X.T, precision, order="C"), Y.astype(precision)
    outputs = [np.empty((units, ROWS), precision) for units in SIZES[1:]]

    def loss(weights: np.ndarray) -> float:
        signal = inputs
        for (matrix, bias), out in zip(
            Network(SIZES, "tanh", weights.astype(precision)).layers(), outputs, strict=True
        ):
            signal = np.matmul(matrix.T, signal, out=out)
            signal += bias[:, None]
            if out is not outputs[-1]:
                np.tanh(signal, out=signal)
        errors = signal[0] - target
        return float(errors @ errors) / ROWS

    return loss


def first_population() -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.array([random_network(SIZES, "tanh", rng).weights for _ in range(POPULATION)])


def by_pygad(loss: Callable[[np.ndarray], float]) -> float:
    search = pygad.GA(
        num_generations=GENERATIONS,
        num_parents_mating=POPULATION // 5,
        fitness_func=lambda search, weights, index: -loss(weights),
        initial_population=first_population(),
        mutation_percent_genes=1,  # at its default, 10, it is slower and learns less
        random_seed=0,
        suppress_warnings=True,
    )
    search.run()
    return -float(max(search.last_generation_fitness))


def by_niapy(loss: Callable[[np.ndarray], float]) -> float:
    class Weights(Problem):
        def _evaluate(self, weights: np.ndarray) -> float:
            return loss(weights)

    def start(task: Task, **_: Any) -> tuple[np.ndarray, np.ndarray]:
        population = first_population()
        return population, np.array([task.eval(weights) for weights in population])

    task = Task(Weights(count_weights(SIZES), -3, 3), max_evals=POPULATION * (GENERATIONS + 1))
    # Its default step, the whole range, learns nothing here.
    return float(FireflyAlgorithm(POPULATION, alpha=0.02, initialization_function=start, seed=0).run(task)[1])


def fit(trainer: str, epochs: int, **settings: Any) -> MLP:
    return MLP(SIZES[1:-1], trainer=trainer, epochs=epochs, early_stopping=False, random_state=0, **settings).fit(X, Y)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def time_to_reach(trainer: str, loss: float) -> float:
    """Our seconds up to the first generation that is as good. If the peer's budget is too short, it is doubled."""
    for generations in GENERATIONS * 2 ** np.arange(4):
        seconds, model = timed(partial(fit, trainer, int(generations), population=POPULATION, refine=False))
        if (reached := model.loss_curve_ <= loss).any():
            return seconds * (reached.argmax() + 1) / len(reached)
    return np.inf


def beside(trainer: str, name: str, peer: Callable[[Callable[[np.ndarray], float]], float]) -> None:
    print(
        "| Trainer | Peer and fitness | A generation, ms: ours | theirs | Speed-up | Final MSE: ours | theirs ", end=""
    )
    print("| To their MSE, s: ours | theirs | Speed-up |\n" + "|---" * 10 + "|")
    ours = partial(fit, trainer, GENERATIONS, population=POPULATION, refine=False)
    ours()  # loads the kernels
    seconds, model = timed(ours)
    losses = {"plain": plain_loss, "tuned": tuned_loss(np.float64), "tuned float32": tuned_loss(np.float32)}
    for form, loss in losses.items():
        its_seconds, its_loss = timed(partial(peer, loss))
        to_reach = time_to_reach(trainer, its_loss)
        print(
            f"| {trainer} | {name}, {form} | {1e3 * seconds / GENERATIONS:.1f} | {1e3 * its_seconds / GENERATIONS:.0f} "
            f"| {its_seconds / seconds:.1f}x | {model.loss_curve_[-1]:.4f} | {its_loss:.4f} "
            f"| {to_reach:.2f} | {its_seconds:.1f} | {its_seconds / to_reach:.0f}x |",
            flush=True,
        )


def equal_time() -> None:
    print("| Trainer | Epochs | Seconds | Training MSE | Test MSE |\n|---|---|---|---|---|")
    trial = 100  # epochs, from which to work out how many fit in the time
    by_population = [name for name, trainer in TRAINERS.items() if issubclass(trainer, PopulationTrainer)]
    for trainer in ("adam", "momentum", *by_population):
        fit(trainer, 1, refine=False)
        epochs = round(trial * SECONDS / timed(partial(fit, trainer, trial, refine=False))[0])
        seconds, model = timed(partial(fit, trainer, epochs, refine=False))
        training, test = (np.mean((model.predict(x) - y) ** 2) for x, y in ((X, Y), (TEST_X, TEST_Y)))
        print(f"| {trainer} | {epochs} | {seconds:.2f} | {training:.4f} | {test:.4f} |")


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {
        "genetic": partial(beside, "genetic", "PyGAD", by_pygad),
        "firefly": partial(beside, "firefly", "niapy", by_niapy),
        "equal-time": equal_time,
    }
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
            print()
