"""The multilayer perceptron as each family of trainers sees it: gradients, least squares, or a population's losses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from setpoint.common.arrays import rarest_first
from setpoint.models.base import Samples
from setpoint.models.kernels.descent import RULES, Optimiser, descend
from setpoint.models.kernels.layout import aligned_zeros, make_workspace, pack_rows, pack_weights, real_weights
from setpoint.models.kernels.population import PopulationLoss
from setpoint.models.trainers.base import GradientDescent, Landscape, LeastSquares, Trainer
from setpoint.models.trainers.levenberg_marquardt import LevenbergMarquardt, one_blas_thread, require_few_weights
from setpoint.models.trainers.loop import Progress, run_epochs
from setpoint.predictor.cores.network import Network, count_weights
from setpoint.predictor.cores.recurrence import CODES, slopes

_WORK_PER_CALL = 500_000_000  # rows x weights: some tens of milliseconds
_BLOCK_ROWS = 1024
_MOST_WEIGHTS = 10_000  # JᵀJ then takes 800 MB
_CHEAP_STEP = 5e8  # a step then takes about a hundredth of a second
_SEARCH_ROWS, _SOLVED_ROWS = 4096, 512  # enough to choose a start; the finish sees every row
_RIDGE = 1e-3  # for each row; large output weights that cancel one another would be a poor start for the finish


def random_network(sizes: tuple[int, ...], activation: str, rng: np.random.Generator) -> Network:
    """Starting weights after Glorot and Bengio (2010), with biases that set the hidden units apart."""
    network = Network(sizes, activation, np.zeros(count_weights(sizes)))
    for layer, (matrix, bias) in enumerate(network.layers()):
        limit = np.sqrt(6 / sum(matrix.shape))
        matrix[:] = rng.uniform(-limit, limit, matrix.shape)
        if layer < len(sizes) - 2:
            bias[:] = rng.uniform(-limit, limit, bias.shape)
        if activation == "sigmoid" and layer > 0:
            bias -= matrix.sum(axis=0) / 2  # sigmoids average a half, which would push every unit above off centre
    return network


@dataclass(frozen=True)
class MlpProblem:
    """The `TrainingProblem` of an MLP."""

    start: Network
    samples: Samples
    finisher: Trainer  # it refines what a population found
    rng: np.random.Generator

    def least_squares(self) -> tuple[LeastSquares, np.ndarray]:
        network, samples = self.start, self.samples

        def loss_on(x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], float]:
            measured = ~np.isnan(y)
            return lambda weights: float(np.mean((replace(network, weights=weights).predict(x) - y)[measured] ** 2))

        x, y = samples.x[~samples.validation], samples.y[~samples.validation]
        validation_x, validation_y = samples.x[samples.validation], samples.y[samples.validation]
        problem = LeastSquares(
            loss=loss_on(x, y),
            normal_equations=lambda weights: normal_equations(replace(network, weights=weights), x, y),
            residuals=int(np.count_nonzero(~np.isnan(y))),
            validation_loss=None if np.isnan(validation_y).all() else loss_on(validation_x, validation_y),
        )
        return problem, network.weights

    def landscape(self, refine: bool) -> Landscape:
        start, samples = self.start, self.samples
        measured = ~np.isnan(samples.y).all(axis=1)
        fitted, validation = (
            np.flatnonzero(measured & ~samples.validation),
            np.flatnonzero(measured & samples.validation),
        )
        if refine:
            fitted = self.rng.permutation(fitted)
            fitted = fitted[rarest_first(~np.isnan(samples.y[fitted]))[:_SEARCH_ROWS]]
        x, y = samples.x[fitted], samples.y[fitted]
        return Landscape(
            draw=lambda rng: random_network(start.sizes, start.activation, rng).weights,
            losses=PopulationLoss(start, x, y),
            validation_loss=PopulationLoss(start, samples.x[validation], samples.y[validation]).of
            if len(validation)
            else None,
            finish=lambda weights: self.finisher.train(replace(self, start=replace(start, weights=weights)), self.rng),
            solve_output=partial(solve_output_layers, start, x[:_SOLVED_ROWS], y[:_SOLVED_ROWS]),
            work=len(x) * len(start.weights),
        )

    def gradient_descent(self, settings: GradientDescent) -> Progress:
        return _descend(self.start, self.samples, settings, self.rng)

    def levenberg_marquardt(self, settings: Trainer) -> Progress:
        require_few_weights(len(self.start.weights), _MOST_WEIGHTS)
        epochs = settings.epochs or int(np.clip(1e12 // self._step_cost(), 30, 200))
        with one_blas_thread():
            solver = LevenbergMarquardt(*self.least_squares(), settings.weight_decay)
            return run_epochs(solver.advance, epochs, settings.patience or 20)

    def is_small(self) -> bool:
        return self._step_cost() <= _CHEAP_STEP

    def _step_cost(self) -> float:
        """About the arithmetic in one step of Levenberg-Marquardt: forming JᵀJ, and factoring it."""
        weights = len(self.start.weights)
        return weights**2 * (float(np.count_nonzero(~np.isnan(self.samples.y[~self.samples.validation]))) + weights)


def _descend(start: Network, samples: Samples, settings: GradientDescent, rng: np.random.Generator) -> Progress:
    fitted, validation = np.flatnonzero(~samples.validation), np.flatnonzero(samples.validation)
    measured = np.count_nonzero(~np.isnan(samples.y), axis=1)
    batch_size = min(settings.batch_size, len(fitted))
    epochs = settings.epochs or _default_epochs(len(fitted), batch_size)

    space, table, real = make_workspace(start), pack_rows(samples.x, samples.y), real_weights(start)
    optimiser = Optimiser(
        rule=RULES[settings.rule],
        batch_size=batch_size,
        momentum=settings.momentum,
        decay=settings.decay_for(len(fitted)) / (len(fitted) * start.sizes[-1]),
        weights=pack_weights(start),
        gradient=aligned_zeros(len(real)),
        mean=aligned_zeros(len(real)),
        mean_square=aligned_zeros(len(real)),
        beta_powers=np.ones(2),
        random_state=rng.integers(2**64, size=1, dtype=np.uint64),
    )
    fitted_cells, validation_cells = max(measured[fitted].sum(), 1), measured[validation].sum()
    epochs_per_call = max(1, _WORK_PER_CALL // (len(table) * len(real)))
    done = 0

    def advance(allowed: int) -> Progress:
        nonlocal done
        count = min(allowed, epochs_per_call)
        if settings.learning_rate is None:
            # Falling along half a cosine, the steps first explore and then settle below the batches' noise.
            rates = _first_rate(settings.rule, start) * (1 + np.cos(np.pi * np.arange(done, done + count) / epochs)) / 2
        else:
            rates = np.full(count, settings.learning_rate)
        errors, best = np.empty((count, 2)), np.full(len(real), np.nan, np.float32)
        descend(space, optimiser, table, fitted, validation, rates, errors, best)
        done += count
        validation_curve = errors[:, 1] / validation_cells if validation_cells else np.empty(0)
        return Progress(best[real].astype(np.float64), errors[:, 0] / fitted_cells, validation_curve)

    return run_epochs(advance, epochs, settings.patience_for(epochs))


def _default_epochs(rows: int, batch_size: int) -> int:
    """About 40,000 steps, yet several passes over the longest table and not endless ones over the shortest."""
    return min(max(40_000 // math.ceil(rows / batch_size), 10), 3000)


def _first_rate(rule: str, network: Network) -> float:
    # Wide layers add up many small steps into one large one. A sigmoid's slope is a quarter of the others'.
    rate = 0.03 if rule == "momentum" else 0.01
    return rate * (2 if network.activation == "sigmoid" else 1) * min(1.0, 32 / max(network.sizes[:-1]))


def normal_equations(network: Network, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """JᵀJ and Jᵀr, summed block by block so that memory does not grow with the rows."""
    count = len(network.weights)
    curvature, gradient = np.zeros((count, count)), np.zeros(count)
    for target in range(y.shape[1]):
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = start + np.flatnonzero(~np.isnan(y[start : start + _BLOCK_ROWS, target]))
            signals = network.signals(x[rows])
            block = jacobian(network, signals, target)
            curvature += block.T @ block
            gradient += block.T @ (signals[-1][:, target] - y[rows, target])
    return curvature, gradient


def jacobian(network: Network, signals: list[np.ndarray], target: int) -> np.ndarray:
    """(rows, weights): the derivative of one target's prediction by each weight, given `network.signals(x)`."""
    rows, end = len(signals[0]), len(network.weights)
    by_weight = np.empty((end, rows))  # rows innermost: NumPy is quick along the long axis
    delta = np.zeros((network.sizes[-1], rows))
    delta[target] = 1
    for layer, (matrix, bias) in reversed(list(enumerate(network.layers()))):
        inputs = np.ascontiguousarray(signals[layer].T)
        start = end - matrix.size - bias.size
        np.multiply(inputs[:, None], delta, out=by_weight[start : end - bias.size].reshape(*matrix.shape, rows))
        by_weight[end - bias.size : end] = delta
        if layer > 0:
            delta = matrix @ delta * slopes(CODES[network.activation], inputs)
        end = start
    return by_weight.T


def solve_output_layers(like: Network, x: np.ndarray, y: np.ndarray, population: np.ndarray) -> np.ndarray:
    """A copy of the population in which every output layer is the ridge fit to its own hidden layers."""
    solved, x = population.copy(), x.astype(np.float32)
    features = np.ones((len(x), like.sizes[-2] + 1))
    ridge = _RIDGE * len(x) * np.eye(features.shape[1])
    measured, known = ~np.isnan(y), np.nan_to_num(y)
    complete = measured.all()
    for weights in solved:
        features[:, :-1] = replace(like, weights=weights.astype(np.float32)).signals(x)[-2]
        output = weights[-features.shape[1] * y.shape[1] :].reshape(-1, y.shape[1])
        # Targets that are measured on the same rows share one system.
        for target in [slice(None)] if complete else range(y.shape[1]):
            seen = features if complete else features[measured[:, target]]
            output[:, target] = np.linalg.solve(seen.T @ seen + ridge, features.T @ known[:, target])
    return solved
