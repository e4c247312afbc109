"""The NARX as each family of trainers sees it: back-propagation through time, least squares, or a population.

A window starts from the state that the last full free run had there, so it is the free-run error that falls.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from setpoint.models.narx.derivatives import Coordinates, error_gradient
from setpoint.models.narx.least_squares import free_run_problem, low_pass_position, polish
from setpoint.models.narx.population_loss import SimdPopulationLoss
from setpoint.models.narx.selection import StructureSelection
from setpoint.models.narx.structure import RATES
from setpoint.models.narx.windows import SequenceWindows, spacing
from setpoint.models.trainers.base import ADAM_BETA_2, ADAM_EPSILON, GradientDescent, Landscape, LeastSquares, Trainer
from setpoint.models.trainers.loop import Progress, run_epochs

_STEPS = 6000
_FIRST_RATE = 0.01
_TIME_CONSTANTS = 4  # in a window, at least: in a shorter one, little of a weight's effect would show
_LONGEST_GRADIENT = 1.0  # near instability, one window's gradient can be enormous
_SEARCH_ROWS = 5000
_WORST_FROM_REST = 2.0


class NarxProblem:
    """The `TrainingProblem` of a NARX. Its weights are a position in `space`, which the structure selection chooses."""

    def __init__(self, selection: StructureSelection) -> None:
        self.selection = selection

    @cached_property
    def space(self) -> Coordinates:
        return self.selection.best_space()

    @property
    def windows(self) -> SequenceWindows:
        return SequenceWindows.of(self.space.origin, self.selection.samples)

    def least_squares(self) -> tuple[LeastSquares, np.ndarray]:
        windows = self.windows
        problem = free_run_problem(self.space, windows, windows.cells)
        return problem, self.space.draw(self.selection.rng, output_spread=0.1)

    def landscape(self, refine: bool) -> Landscape:
        space, windows = self.space, self.windows
        loss = SimdPopulationLoss(space.origin, windows.shortened(_SEARCH_ROWS) if refine else windows)
        return Landscape(
            draw=lambda rng: space.draw(rng, output_spread=0.5),
            losses=lambda positions, ceilings: loss.losses(
                space.origin.weights + (space.basis @ positions.T).T, ceilings
            ),
            validation_loss=(lambda position: windows.validation_loss(space.model(position)))
            if windows.has_validation
            else None,
            finish=lambda position: polish(space, windows, position, self.selection.weight_decay),
        )

    def gradient_descent(self, settings: GradientDescent) -> Progress:
        return _descend(self.space, self.windows, settings, self.selection.rng)

    def levenberg_marquardt(self, settings: Trainer) -> Progress:
        """It goes on from the best of the selection's own trials, and so takes that trial's structure."""
        self.space, start = self.selection.best_start()
        windows, from_rest = self.windows, self.selection.error_from_rest
        progress = polish(self.space, windows, start, settings.weight_decay, settings.epochs, settings.patience)
        if self.selection.loss_from_rest(trained := self.space.model(progress.weights), windows) > _WORST_FROM_REST:
            # It has turned into an integrator, to follow a drift. A plain lag cannot do that.
            spaces = [Coordinates.around(trained, np.full(trained.targets, rate)) for rate in RATES]
            fits = [(space, low_pass_position(space, windows, self.selection.rng)) for space in spaces]
            self.space, weights = min(
                [(self.space, progress.weights), *fits], key=lambda fit: from_rest(fit[0].model(fit[1]))
            )
            return replace(progress, weights=weights)
        return progress

    def is_small(self) -> bool:
        return self.selection.is_cheap


def _descend(
    space: Coordinates, windows: SequenceWindows, settings: GradientDescent, rng: np.random.Generator
) -> Progress:
    rows = len(windows.restarts)
    length = max(settings.batch_size * spacing(windows.fitted), int(_TIME_CONSTANTS / space.rates.min()))
    batches = [slice(first, first + length) for first in range(0, rows, length)]
    batches = [batch for batch in batches if not np.isnan(windows.fitted[batch]).all()]
    epochs = settings.epochs or int(np.clip(_STEPS // len(batches), 10, 1000))
    decay = settings.decay_for(rows) / windows.cells
    position, back = space.draw(rng, output_spread=0.1), space.basis.T
    mean, mean_square = np.zeros(space.size), np.zeros(space.size)
    epoch = steps = 0

    def direction(gradient: np.ndarray) -> np.ndarray:
        beta = settings.momentum
        if settings.rule == "momentum":
            mean[:] = beta * mean + gradient
            return mean
        mean[:] = beta * mean + (1 - beta) * gradient
        mean_square[:] = ADAM_BETA_2 * mean_square + (1 - ADAM_BETA_2) * gradient**2
        ahead = beta * mean + (1 - beta) * gradient if settings.rule == "nadam" else mean
        return ahead / (1 - beta**steps) / (np.sqrt(mean_square / (1 - ADAM_BETA_2**steps)) + ADAM_EPSILON)

    def advance(allowed: int) -> Progress:
        nonlocal position, epoch, steps
        rate = settings.learning_rate or _FIRST_RATE * (1 + np.cos(np.pi * epoch / epochs)) / 2
        running = replace(windows, initial=windows.run(space.model(position))[1])
        for index in rng.permutation(len(batches)):
            gradient = back @ error_gradient(space.model(position), running.window(batches[index]))
            gradient = gradient * (len(batches) / windows.cells) + decay * position
            steps += 1
            position = position - rate * direction(gradient / max(np.linalg.norm(gradient) / _LONGEST_GRADIENT, 1))
        epoch += 1
        model = space.model(position)
        validation_curve = np.array([windows.validation_loss(model)] if windows.has_validation else [])
        return Progress(position, np.array([windows.loss(model)]), validation_curve)

    with np.errstate(over="ignore", invalid="ignore"):  # `run_epochs` reports an overflow
        return run_epochs(advance, epochs, settings.patience_for(epochs))
