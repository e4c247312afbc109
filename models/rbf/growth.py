"""Growing an RBF network node by node, and refining all its nodes together by Levenberg-Marquardt."""

from dataclasses import replace

import numpy as np

from setpoint.models.base import Learned, Samples
from setpoint.models.linear import NO_PENALTY, PENALTIES, ridge
from setpoint.models.rbf.centres import OutputLayer, Placer, activations, relevance
from setpoint.models.trainers.base import LeastSquares
from setpoint.models.trainers.levenberg_marquardt import LevenbergMarquardt, one_blas_thread
from setpoint.models.trainers.loop import run_epochs
from setpoint.predictor.cores.rbf import Rbf, squared_distances

_MOST_ROWS = 2500  # for each target, in placing the nodes; the output weights then use every row
_MOST_COORDINATES = 600  # with more, moving the centres costs too much, and they stay
_STEPS, _POLISH_PATIENCE = 40, 10
_RIDGE, _LEAST_RIDGE = 0.01, 1e-4  # the latter only stops nearly equal nodes from cancelling with huge weights
_PATIENCE = 10  # the fewest nodes that are added in vain before growth stops: the error often rests, then falls
_LEAST_GAIN = 0.005  # a node must lower the error by this share
_PLACING_COST = 1  # the degrees of freedom that GCV charges for choosing a node, beside those of its weights


def train(
    samples: Samples, place: Placer, nodes: int | None, refine: bool, stops: bool, rng: np.random.Generator
) -> Learned[Rbf]:
    some = _subsample(samples, rng)
    x, y = some.x[~some.validation], some.y[~some.validation]
    most = nodes or int(np.clip(len(x) // 3, 1, 40 if refine else 80))
    with one_blas_thread():
        grown = grow(some, relevance(x, y, rng) if refine else np.ones(x.shape[1]), place, most, rng, refine, stops)
        network = polish(grown.core, some) if refine else grown.core
        if len(some.x) < np.count_nonzero(~np.isnan(samples.y).all(axis=1)):
            network = _refitted(network, samples[~samples.validation], refine)
    return replace(grown, core=network)


def _subsample(samples: Samples, rng: np.random.Generator) -> Samples:
    """Measured rows only, drawn target by target so that a rare laboratory value keeps all of its rows."""
    order = rng.permutation(len(samples.x))
    measured = ~np.isnan(samples.y[order])
    some = samples[np.sort(order[(measured & (measured.cumsum(axis=0) <= _MOST_ROWS)).any(axis=1)])]
    return replace(some, validation=~some.validation) if some.validation.all() else some  # something must be fitted


def _refitted(network: Rbf, samples: Samples, refine: bool) -> Rbf:
    if not refine:
        weights, intercept = ridge(samples, network.activations, NO_PENALTY)
        return replace(network, weights=weights, intercept=intercept)
    weights, intercept = ridge(samples, lambda x: np.hstack([network.activations(x), x]), PENALTIES)
    of_nodes, slopes = np.split(weights, [len(network.widths)])
    return replace(network, weights=of_nodes, slopes=slopes, intercept=intercept)


def grow(
    samples: Samples,
    inverse_length_scales: np.ndarray,
    place: Placer,
    most: int,
    rng: np.random.Generator,
    refine: bool,
    stops: bool,
) -> Learned[Rbf]:
    """Add nodes up to `most`. If it `stops`, keep as many as do best on the validation rows, or else by GCV.

    With `refine`, the nodes only add to a linear term, and the output weights are restrained by a ridge.
    """
    scaled, y, validation = samples.x * inverse_length_scales, samples.y, samples.validation
    penalty = _RIDGE if refine else _LEAST_RIDGE
    plane = np.column_stack([np.ones(len(y)), samples.x]) if refine else np.ones((len(y), 1))
    values = np.count_nonzero(~np.isnan(y[~validation]))

    nodes = np.empty((0, len(inverse_length_scales) + 1))
    fit = OutputLayer(plane[~validation], y[~validation], penalty)
    curve, validation_curve, least = [], [], np.inf
    for count in range(1, most + 1):
        nodes = place(scaled[~validation], nodes, fit, rng)
        columns = np.hstack([plane, activations(scaled, nodes)])
        fit = OutputLayer(columns[~validation], y[~validation], penalty)
        curve.append(fit.misfit.sum() / values)
        if validation.any():
            validation_curve.append(error := mean_squared_error(columns[validation] @ fit.weights, y[validation]))
        else:
            unspent = 1 - (fit.freedom + _PLACING_COST * count) / values
            error = curve[-1] / unspent**2 if unspent > 0 else np.inf
        if count == 1 or not stops or error < (1 - _LEAST_GAIN) * least:
            least, best = error, _network(nodes, fit.weights, inverse_length_scales)
        elif count - len(best.widths) >= max(_PATIENCE, most // 2):
            break
    return Learned(best, np.array(curve), np.array(validation_curve), {"nodes": len(best.widths)})


def _network(nodes: np.ndarray, weights: np.ndarray, inverse_length_scales: np.ndarray) -> Rbf:
    intercept, slopes, of_nodes = np.split(weights, [1, -len(nodes)])
    if not len(slopes):
        slopes = np.zeros((len(inverse_length_scales), weights.shape[1]))
    return Rbf(nodes[:, :-1], np.exp(nodes[:, -1]), of_nodes, intercept[0], slopes, inverse_length_scales)


def mean_squared_error(predicted: np.ndarray, y: np.ndarray) -> float:
    errors = (predicted - y)[~np.isnan(y)]
    return float(errors @ errors) / max(len(errors), 1)


def polish(start: Rbf, samples: Samples) -> Rbf:
    x, y, validation = samples.x[~samples.validation], samples.y[~samples.validation], samples.validation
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

    def validation_loss(values: np.ndarray) -> float:
        return mean_squared_error(vector.network(values).predict(samples.x[validation]), samples.y[validation])

    problem = LeastSquares(
        loss=lambda values: mean_squared_error(vector.network(values).predict(x), y),
        normal_equations=normal_equations,
        residuals=int(np.count_nonzero(~np.isnan(y))),
        validation_loss=validation_loss if validation.any() else None,
    )
    values = run_epochs(LevenbergMarquardt(problem, vector.initial).advance, _STEPS, _POLISH_PATIENCE).weights
    return (
        start
        if validation.any() and validation_loss(values) > validation_loss(vector.initial)
        else vector.network(values)
    )


class Parameters:
    """A network as one vector. A width is the logarithm of its change, which keeps it positive."""

    def __init__(self, start: Rbf) -> None:
        self.start = start
        self.names = ["widths", "inverse_length_scales", "weights", "slopes", "intercept"]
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
        scaled, outputs = x * network.inverse_length_scales, network.activations(x)
        pull = outputs * network.weights[:, target] / network.widths**2
        own = np.arange(len(network.intercept)) == target
        parts = {
            "widths": pull * squared_distances(scaled, network.centres),
            "inverse_length_scales": x * (pull @ network.centres - scaled * pull.sum(axis=1, keepdims=True)),
            "weights": np.kron(outputs, own),
            "slopes": np.kron(x, own),
            "intercept": np.tile(own, (len(x), 1)),
        }
        if "centres" in self.names:
            by_centre = pull[:, :, None] * (scaled[:, None] - network.centres)
            parts["centres"] = by_centre.reshape(len(x), network.centres.size)
        return np.hstack([parts[name] for name in self.names])
