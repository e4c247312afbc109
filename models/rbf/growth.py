"""Growing an RBF network node by node, and refining all its nodes together by Levenberg-Marquardt."""

from dataclasses import replace

import numpy as np

from setpoint.models.base import Learned, Samples
from setpoint.models.rbf.centres import OutputLayer, Placer, activations
from setpoint.models.trainers.levenberg_marquardt import LeastSquares, LevenbergMarquardt
from setpoint.models.trainers.loop import run_epochs
from setpoint.predictor.cores.rbf import Rbf, squared_distances

_MOST_COORDINATES = 600  # with more, moving the centres costs too much, and they stay
_STEPS, _POLISH_PATIENCE = 40, 10
_RIDGE, _LEAST_RIDGE = 0.01, 1e-4  # the latter only stops nearly equal nodes from cancelling with huge weights
_PATIENCE = 10  # the fewest nodes that are added in vain before growth stops: the error often rests, then falls
_LEAST_GAIN = 0.005  # a node must lower the error by this share
_PLACING_COST = 1  # the degrees of freedom that GCV charges for choosing a node, beside those of its weights


def mean_squared_error(predicted: np.ndarray, y: np.ndarray) -> float:
    errors = (predicted - y)[~np.isnan(y)]
    return float(errors @ errors) / max(len(errors), 1)


def polish(start: Rbf, samples: Samples) -> Rbf:
    x, y, held = samples.x[~samples.held], samples.y[~samples.held], samples.held
    vector = Parameters(start)

    def normal_equations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        network = vector.network(values)
        residuals = network.predict(x) - y
        curvature, gradient = np.zeros((len(values), len(values))), np.zeros(len(values))
        for target, rows in enumerate(~np.isnan(y.T)):
            jacobian = vector.jacobian(network, x[rows], target)
            curvature += jacobian.T @ jacobian
            gradient += jacobian.T @ residuals[rows, target]
        return curvature, gradient

    def held_loss(values: np.ndarray) -> float:
        return mean_squared_error(vector.network(values).predict(samples.x[held]), samples.y[held])

    problem = LeastSquares(
        loss=lambda values: mean_squared_error(vector.network(values).predict(x), y),
        normal_equations=normal_equations,
        residuals=int(np.count_nonzero(~np.isnan(y))),
        held_loss=held_loss if held.any() else None,
    )
    values = run_epochs(LevenbergMarquardt(problem, vector.initial).advance, _STEPS, _POLISH_PATIENCE).weights
    return start if held.any() and held_loss(values) > held_loss(vector.initial) else vector.network(values)


class Parameters:
    """A network as one vector. A width is the logarithm of its change, which keeps it positive."""

    def __init__(self, start: Rbf) -> None:
        self.start = start
        self.names = ["widths", "stretch", "weights", "slopes", "intercept"]
        if start.centres.size <= _MOST_COORDINATES:
            self.names.append("centres")
        parts = [getattr(replace(start, widths=0 * start.widths), name).ravel() for name in self.names]
        self.initial = np.concatenate(parts)
        self.cuts = np.cumsum([len(part) for part in parts])[:-1]

    def network(self, values: np.ndarray) -> Rbf:
        cut = zip(self.names, np.split(values, self.cuts), strict=True)
        parts = {name: part.reshape(getattr(self.start, name).shape) for name, part in cut}
        return replace(self.start, **parts | {"widths": self.start.widths * np.exp(parts["widths"].clip(-5, 5))})

    def jacobian(self, network: Rbf, x: np.ndarray, target: int) -> np.ndarray:
        """(rows, parameters): the derivatives of one target's prediction."""
        stretched, outputs = x * network.stretch, network.activations(x)
        pull = outputs * network.weights[:, target] / network.widths**2
        own = np.arange(len(network.intercept)) == target
        parts = {
            "widths": pull * squared_distances(stretched, network.centres),
            "stretch": x * (pull @ network.centres - stretched * pull.sum(axis=1, keepdims=True)),
            "weights": np.kron(outputs, own),
            "slopes": np.kron(x, own),
            "intercept": np.tile(own, (len(x), 1)),
        }
        if "centres" in self.names:
            by_centre = pull[:, :, None] * (stretched[:, None] - network.centres)
            parts["centres"] = by_centre.reshape(len(x), network.centres.size)
        return np.hstack([parts[name] for name in self.names])


def grow(
    samples: Samples, stretch: np.ndarray, place: Placer, most: int, rng: np.random.Generator, refine: bool, stops: bool
) -> Learned:
    """Add nodes up to `most`. If it `stops`, keep as many as do best on the held rows, or else by GCV.

    With `refine`, the nodes only add to a linear term, and the output weights are restrained by a ridge.
    """
    stretched, y, held = samples.x * stretch, samples.y, samples.held
    ridge = _RIDGE if refine else _LEAST_RIDGE
    plane = np.column_stack([np.ones(len(y)), samples.x]) if refine else np.ones((len(y), 1))
    values = np.count_nonzero(~np.isnan(y[~held]))

    nodes = np.empty((0, len(stretch) + 1))
    fit = OutputLayer(plane[~held], y[~held], ridge)
    curve, held_curve, least = [], [], np.inf
    for count in range(1, most + 1):
        nodes = place(stretched[~held], nodes, fit, rng)
        columns = np.hstack([plane, activations(stretched, nodes)])
        fit = OutputLayer(columns[~held], y[~held], ridge)
        curve.append(fit.misfit.sum() / values)
        if held.any():
            held_curve.append(error := mean_squared_error(columns[held] @ fit.weights, y[held]))
        else:
            unspent = 1 - (fit.freedom + _PLACING_COST * count) / values
            error = curve[-1] / unspent**2 if unspent > 0 else np.inf
        if count == 1 or not stops or error < (1 - _LEAST_GAIN) * least:
            least, best = error, _network(nodes, fit.weights, stretch)
        elif count - len(best.widths) >= max(_PATIENCE, most // 2):
            break
    return Learned(best, np.array(curve), np.array(held_curve), {"nodes": len(best.widths)})


def _network(nodes: np.ndarray, weights: np.ndarray, stretch: np.ndarray) -> Rbf:
    intercept, slopes, of_nodes = np.split(weights, [1, -len(nodes)])
    if not len(slopes):
        slopes = np.zeros((len(stretch), weights.shape[1]))
    return Rbf(nodes[:, :-1], np.exp(nodes[:, -1]), of_nodes, intercept[0], slopes, stretch)
