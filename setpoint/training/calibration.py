"""Calibrating intervals on errors that were made out of fold: normalised conformal prediction."""

from dataclasses import replace

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.arrays import evenly
from setpoint.data.dataset import Dataset
from setpoint.data.splitting import Part
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.intervals import COVERAGE, Forecast, Intervals
from setpoint.training.series_allowance import series_allowance

MOST_ROWS = 20_000
# A width never shrinks with disagreement or distance. The last two are for the level and its square.
_BOUNDS = [(0, 1), (0.15, 1.5), (-2, 2), (-2.5, 2.5)]
_PRIOR_ROWS, _MOST_EVIDENCE = 4.0, 400  # rows of one series or recipe say less than their number suggests


def distances_out_of_fold(dataset: Dataset, parts: list[Part]) -> np.ndarray:
    """For each unseen row, how far it was from the rows seen; NaN for the others."""
    distance = np.full(len(dataset.y), np.nan)
    for part in parts:
        neighbour_distance = NeighbourDistance.fit(dataset.x, dataset.columns.categorical, part.seen & dataset.measured)
        unseen = np.flatnonzero(part.unseen & dataset.measured)
        unseen = unseen[evenly(len(unseen), MOST_ROWS)] if np.isfinite(dataset.y[unseen]).all() else unseen
        distance[unseen] = neighbour_distance(dataset.x[unseen])
    return distance


def calibrate(y: np.ndarray, validated: Forecast, is_series: bool) -> Intervals:
    rows = np.isfinite(validated.distance) & np.isfinite(validated.mean).all(axis=1)
    y, forecast = y[rows], Forecast(validated.mean[rows], validated.spread[rows], validated.distance[rows])
    sizes, targets = np.abs(y - forecast.mean), y.shape[1]
    usual_distance = max(float(np.median(forecast.distance)), 0.05)
    intervals = Intervals(
        half_width=np.ones(targets),
        weights=np.zeros((len(_BOUNDS), targets)),
        usual_features=np.zeros((len(_BOUNDS), targets)),
        levels=np.quantile(forecast.mean, [0.01, 0.99], axis=0),
        usual_spread=np.maximum(np.median(forecast.spread, axis=0), 0.05 * np.nanmean(sizes, axis=0)) + 1e-300,
        usual_distance=usual_distance,
        far_distance=max(float(np.quantile(forecast.distance, 0.99)), 2 * usual_distance, 0.5),
        prior_half_width=2 * np.nanstd(y, axis=0),
    )
    intervals = replace(intervals, usual_features=intervals.features(forecast).mean(axis=1))
    features, known = intervals.features(forecast), np.isfinite(sizes)
    weights = np.column_stack([_weights(features[:, own, t].T, sizes[own, t]) for t, own in enumerate(known.T)])
    scores = (y - forecast.mean) / np.exp(np.einsum("srt,st->rt", features, weights))
    each = [scores[own, target] for target, own in enumerate(known.T)]
    bounds = [conformal_bound(np.abs(own)) * (series_allowance(own) if is_series else 1) for own in each]
    return replace(intervals, weights=weights, half_width=np.array(bounds))


def conformal_bound(scores: np.ndarray) -> float:
    """The score that a new one stays under with the stated probability."""
    rank = int(np.ceil(COVERAGE * (len(scores) + 1)))
    return float(np.sort(scores)[rank - 1] if rank <= len(scores) else scores.max() * rank / len(scores))


def _weights(features: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Penalised maximum likelihood, if |error| is exponential with mean exp(constant + features @ weights)."""
    sizes = sizes / (sizes.mean() + 1e-300) + 1e-3
    design, penalty = np.column_stack([features, np.ones(len(features))]), _PRIOR_ROWS / min(len(sizes), _MOST_EVIDENCE)
    penalties = np.append(np.full(features.shape[1], penalty), 0)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        ratio = sizes * np.exp(-(logs := design @ weights))
        gradient = (1 - ratio) @ design / len(sizes) + penalties * weights
        return np.mean(ratio + logs) + penalties @ weights**2 / 2, gradient

    start = np.array([low if low > 0 else 0.0 for low, _ in _BOUNDS] + [0.0])
    return scipy.optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[*_BOUNDS, (-10, 10)]).x[:-1]
