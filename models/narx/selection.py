"""Structure selection for a NARX: each option is trained briefly, and scored on its free run."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from setpoint.common.timeline import Timeline
from setpoint.models.base import Samples
from setpoint.models.narx.derivatives import Coordinates, blank_model
from setpoint.models.narx.least_squares import MOST_WEIGHTS, first_position, independent_cells, polish
from setpoint.models.narx.structure import Options
from setpoint.models.narx.windows import SequenceWindows, mean_square
from setpoint.models.trainers.levenberg_marquardt import require_few_weights
from setpoint.predictor.cores.narx import Narx
from setpoint.predictor.cores.steady_state import steady_state

_TRIAL_CELLS, _FEWEST_TRIAL_ROWS = 5000, 600
_TRIAL_STEPS, _PROBES = 10, 40
_VALIDATION_WEIGHT = 0.7  # in the score: their error is unbiased, but noisy
_CHEAP_WEIGHTS = 2500


@dataclass(frozen=True)
class StructureSelection:
    samples: Samples
    options: Options
    hidden: int
    activation: str
    weight_decay: float | None
    rng: np.random.Generator

    def space(self, layout: int, order: int) -> Coordinates:
        blank = blank_model(self.options.layouts[layout], order, self.hidden, self.activation, self.samples.y)
        return Coordinates.around(blank, self.options.rates)

    @property
    def is_cheap(self) -> bool:
        """Whether Levenberg-Marquardt can afford every option."""
        sizes = (self.space(layout, max(self.options.orders)).size for layout in range(len(self.options.layouts)))
        return max(sizes) <= _CHEAP_WEIGHTS

    def best_start(self) -> tuple[Coordinates, np.ndarray]:
        layout, order, position = self._best_structure()
        return self.space(layout, order), position

    def best_space(self) -> Coordinates:
        """Judged by linear models alone, for the trainers that make their own start."""
        linear = replace(self, hidden=0)
        if len(self.options.layouts) == len(self.options.orders) == 1 or not linear.is_cheap:
            return self.space(0, self.options.orders[0])
        return self.space(*linear._best_structure()[:2])

    def _best_structure(self) -> tuple[int, int, np.ndarray]:
        """One choice at a time: the layout, the order, and then whether a cautious start does better."""
        layouts, orders, bold = range(len(self.options.layouts)), self.options.orders, self.hidden > 0
        trial = cache(self._trial)

        def best(*entries: tuple[int, int, bool]) -> tuple[int, int, bool]:
            return min(entries, key=lambda entry: trial(*entry)[0])

        layout, _, _ = best(*((layout, orders[(len(orders) - 1) // 2], bold) for layout in layouts))
        _, order, _ = best(*((layout, order, bold) for order in orders))
        entry = best((layout, order, bold), (layout, order, False), (0, orders[0], False))
        return entry[0], entry[1], trial(*entry)[1]

    def _trial(self, layout: int, order: int, bold: bool) -> tuple[float, np.ndarray]:
        space = self.space(layout, order)
        require_few_weights(space.size, MOST_WEIGHTS)
        rows = max(_TRIAL_CELLS // space.origin.targets, _FEWEST_TRIAL_ROWS)
        whole = SequenceWindows.of(space.origin, self.samples, self.options.depth)
        windows = whole.shortened(rows)
        position = first_position(space, windows, self.rng, bold)
        if self.hidden:
            position = polish(space, windows, position, self.weight_decay, _TRIAL_STEPS).weights
        model = space.model(position)
        return _score(model, windows, windows.cells / whole.cells) + np.log(self.loss_from_rest(model, whole)), position

    def error_from_rest(self, model: Narx) -> float:
        """In use it starts at rest, and not from a measurement. That exposes a slow mode which only mimics drift."""
        errors = model.predict(self.samples.x, self.samples.starts) - self.samples.y
        return mean_square(errors[Timeline(self.samples.starts).warmed_up]) + 1e-8

    def loss_from_rest(self, model: Narx, windows: SequenceWindows) -> float:
        """That error over the one in training, and at least 1."""
        return max(self.error_from_rest(model) / (mean_square(windows.errors(model)) + 1e-8), 1.0)


def _score(model: Narx, windows: SequenceWindows, share: float) -> float:
    """About the log of its error on new rows, once trained on all rows, of which `windows` hold a `share`.

    A model that does not settle scores worse: it is of no use to an optimiser, and may run away.
    """
    errors = windows.errors(model)
    freedom = len(model.weights) / independent_cells(errors)
    score = np.log(mean_square(errors) + 1e-8) + 2 * np.log1p(freedom)  # after Akaike's final prediction error
    if windows.has_validation:
        score = (1 - _VALIDATION_WEIGHT) * score + _VALIDATION_WEIGHT * np.log(windows.validation_loss(model) + 1e-8)
    score -= np.log1p(freedom) - np.log1p(freedom * share)
    probes = windows.tapped[:: max(len(windows.tapped) // _PROBES, 1)]
    return float(score + np.isnan(steady_state(model.loop, model.drive(probes))).mean())
