"""An MLP's training as a `Landscape`, for the population minimisers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from setpoint.models.contract import Samples
from setpoint.models.kernels.population import PopulationLoss
from setpoint.models.trainers.loop import Progress
from setpoint.models.trainers.population import (
    POPULATION,
    PUBLISHED_GENERATIONS,
    REFINED_GENERATIONS,
    Landscape,
    train_by_population,
)
from setpoint.models.trainers.settings import Settings
from setpoint.models.trainers.start import random_network
from setpoint.predictor.blocks import rarest_first
from setpoint.predictor.network import Network

_SEARCH_ROWS, _SOLVED_ROWS = 4096, 512  # enough to choose a start; the finish sees every row
_PUBLISHED_WORK, _REFINED_WORK = 1e11, 1e10  # candidates x rows x weights
_FEWEST_GENERATIONS = 20
_RIDGE = 1e-3  # for each row; large output weights that cancel one another would be a poor start for the finish


def train_network_by_population(
    trainer_name: str,
    finish: Callable[[Network, Samples, Settings, np.random.Generator], Progress],
    start: Network,
    samples: Samples,
    settings: Settings,
    rng: np.random.Generator,
) -> Progress:
    measured = ~np.isnan(samples.y).all(axis=1)
    fitted, held = np.flatnonzero(measured & ~samples.held), np.flatnonzero(measured & samples.held)
    if settings.refine:
        fitted = rng.permutation(fitted)
        fitted = fitted[rarest_first(~np.isnan(samples.y[fitted]))[:_SEARCH_ROWS]]
    x, y = samples.x[fitted], samples.y[fitted]
    landscape = Landscape(
        draw=lambda rng: random_network(start.sizes, start.activation, rng).weights,
        losses=PopulationLoss(start, x, y),
        held_loss=PopulationLoss(start, samples.x[held], samples.y[held]).of if len(held) else None,
        finish=lambda weights: finish(replace(start, weights=weights), samples, replace(settings, epochs=None), rng),
        solve_output=partial(solve_output_layers, start, x[:_SOLVED_ROWS], y[:_SOLVED_ROWS]),
    )
    generations = settings.epochs or _default_generations(len(x) * len(start.weights), settings)
    return train_by_population(trainer_name, landscape, replace(settings, epochs=generations), rng)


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


def _default_generations(work_per_candidate: int, settings: Settings) -> int:
    work, most = (_REFINED_WORK, REFINED_GENERATIONS) if settings.refine else (_PUBLISHED_WORK, PUBLISHED_GENERATIONS)
    affordable = int(work / (work_per_candidate * (settings.population or POPULATION)))
    return min(max(affordable, _FEWEST_GENERATIONS), most)
