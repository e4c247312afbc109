"""Training a NARX by back-propagation through time or by a population, and the choice of trainer.

A window starts from the state that the last full free run had there, so it is the free-run error that falls.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from setpoint.models.narx.derivatives import Coordinates, error_gradient
from setpoint.models.narx.least_squares import polish
from setpoint.models.narx.population_loss import SimdPopulationLoss
from setpoint.models.narx.selection import StructureSelection
from setpoint.models.narx.windows import SequenceWindows, spacing
from setpoint.models.trainers.loop import Progress, run_epochs
from setpoint.models.trainers.population import POPULATION_TRAINERS, Landscape, train_by_population
from setpoint.models.trainers.settings import Settings

_STEPS = 6000
_FIRST_RATE = 0.01
_TIME_CONSTANTS = 4  # in a window, at least: in a shorter one, little of a weight's effect would show
_BETA_2, _EPSILON = 0.999, 1e-8
_LONGEST_GRADIENT = 1.0  # near instability, one window's gradient can be enormous
_SEARCH_ROWS = 5000


def train_by_descent(
    rule: str, space: Coordinates, record: SequenceWindows, settings: Settings, rng: np.random.Generator
) -> Progress:
    rows = len(record.restarts)
    length = max(settings.batch_size * spacing(record.fitted), int(_TIME_CONSTANTS / space.rates.min()))
    windows = [slice(first, first + length) for first in range(0, rows, length)]
    windows = [window for window in windows if not np.isnan(record.fitted[window]).all()]
    epochs = settings.epochs or int(np.clip(_STEPS // len(windows), 10, 1000))
    decay = (4 / rows if settings.weight_decay is None else settings.weight_decay) / record.cells
    position, back = space.draw(rng, output_spread=0.1), space.basis.T
    mean, mean_square = np.zeros(space.size), np.zeros(space.size)
    epoch = steps = 0

    def direction(gradient: np.ndarray) -> np.ndarray:
        beta = settings.momentum
        if rule == "momentum":
            mean[:] = beta * mean + gradient
            return mean
        mean[:] = beta * mean + (1 - beta) * gradient
        mean_square[:] = _BETA_2 * mean_square + (1 - _BETA_2) * gradient**2
        ahead = beta * mean + (1 - beta) * gradient if rule == "nadam" else mean
        return ahead / (1 - beta**steps) / (np.sqrt(mean_square / (1 - _BETA_2**steps)) + _EPSILON)

    def advance(allowed: int) -> Progress:
        nonlocal position, epoch, steps
        rate = settings.learning_rate or _FIRST_RATE * (1 + np.cos(np.pi * epoch / epochs)) / 2
        running = replace(record, initial=record.run(space.model(position))[1])
        for index in rng.permutation(len(windows)):
            gradient = back @ error_gradient(space.model(position), running.window(windows[index]))
            gradient = gradient * (len(windows) / record.cells) + decay * position
            steps += 1
            position = position - rate * direction(gradient / max(np.linalg.norm(gradient) / _LONGEST_GRADIENT, 1))
        epoch += 1
        model = space.model(position)
        held_curve = np.array([record.held_loss(model)] if record.holds else [])
        return Progress(position, np.array([record.loss(model)]), held_curve)

    with np.errstate(over="ignore", invalid="ignore"):  # `run_epochs` reports an overflow
        return run_epochs(advance, epochs, settings.patience or max(20, epochs // 3))


def train_population(
    trainer: str, space: Coordinates, record: SequenceWindows, settings: Settings, rng: np.random.Generator
) -> Progress:
    lanes = SimdPopulationLoss(space.origin, record.shortened(_SEARCH_ROWS) if settings.refine else record)
    landscape = Landscape(
        draw=lambda rng: space.draw(rng, output_spread=0.5),
        losses=lambda positions, ceilings: lanes.losses(space.origin.weights + (space.basis @ positions.T).T, ceilings),
        held_loss=(lambda position: record.held_loss(space.model(position))) if record.holds else None,
        finish=lambda position: polish(space, record, position, replace(settings, epochs=None, patience=None)),
    )
    return train_by_population(trainer, landscape, settings, rng)


_FROM_OWN_START = {
    **{rule: partial(train_by_descent, rule) for rule in ("adam", "nadam", "momentum")},
    **{name: partial(train_population, name) for name in POPULATION_TRAINERS},
}
TRAINERS = ("auto", "lm", *_FROM_OWN_START)


def train(trainer: str, contest: StructureSelection) -> tuple[Coordinates, Progress]:
    if trainer == "auto":
        trainer = "lm" if contest.is_cheap else "adam"
    if trainer == "lm":
        space, start = contest.best_start()
        return space, polish(space, SequenceWindows.of(space.origin, contest.samples), start, contest.settings)
    space = contest.best_space()
    record = SequenceWindows.of(space.origin, contest.samples)
    return space, _FROM_OWN_START[trainer](space, record, contest.settings, contest.rng)
