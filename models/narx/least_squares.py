"""Levenberg-Marquardt on the free-run error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from setpoint.models.narx.derivatives import Coordinates, normal_equations
from setpoint.models.narx.structure import independence
from setpoint.models.narx.windows import SequenceWindows, persistence, spacing
from setpoint.models.trainers.base import LeastSquares
from setpoint.models.trainers.levenberg_marquardt import LevenbergMarquardt, require_few_weights
from setpoint.models.trainers.loop import Progress, run_epochs
from setpoint.predictor.cores.narx import Narx

MOST_WEIGHTS = 5000
_WORK = 1.5e8  # cells x weights x steps
_FIRST_DAMPING = 0.01
_FEWEST_CELLS = 30
_FIRST_READOUT = 0.02
_BOLD_HORIZON, _BOLD_DECAY, _BOLD_STEPS = 20, 1e-4, 10  # measurements in a window; a share of the squared error
_LINEAR_STEPS, _PATIENCE = 6, 12


def first_position(space: Coordinates, windows: SequenceWindows, rng: np.random.Generator, bold: bool) -> np.ndarray:
    """The linear model, with hidden nodes that do next to nothing yet.

    Weight decay can keep them so although the plant is far from linear. A bold start first trains them with little
    decay, in short windows: there the error has few local minima, and the model meets states it would not reach alone.
    """
    start = _with_linear_block(space, space.draw(rng, output_spread=_FIRST_READOUT), windows, fit_linear)
    if not (bold and start.hidden):
        return start.weights
    short = windows.without_validation().cut(_BOLD_HORIZON * spacing(windows.fitted))
    decay = _BOLD_DECAY * short.cells * short.loss(space.model(start.weights))
    return run_epochs(_solver(space, short, start.weights, decay).advance, _BOLD_STEPS, _BOLD_STEPS).weights


def low_pass_position(space: Coordinates, windows: SequenceWindows, rng: np.random.Generator) -> np.ndarray:
    """The best linear model that keeps the origin's feedback. Its hidden nodes do nothing."""
    return _with_linear_block(space, space.draw(rng, output_spread=0.0), windows, _newton_step).weights


def _with_linear_block(
    space: Coordinates,
    position: np.ndarray,
    windows: SequenceWindows,
    fit: Callable[[Coordinates, SequenceWindows], np.ndarray],
) -> Narx:
    """The parts of this position, with a linear block that is fitted without the hidden nodes."""
    linear_space, parts = Coordinates.around(_without_nodes(space), space.rates), space.parts(position)
    parts.matrix[:, : parts.targets] = linear_space.parts(fit(linear_space, windows)).matrix
    return parts


def polish(
    space: Coordinates,
    windows: SequenceWindows,
    position: np.ndarray,
    decay: float | None,
    steps: int | None = None,
    patience: int | None = None,
) -> Progress:
    require_few_weights(space.size, MOST_WEIGHTS)
    steps = steps or int(np.clip(_WORK // (space.size * (windows.cells + 10 * space.size)), 15, 100))
    return run_epochs(_solver(space, windows, position, decay).advance, steps, patience or _PATIENCE)


def fit_linear(space: Coordinates, windows: SequenceWindows) -> np.ndarray:
    """From the one-step fit or a low-pass filter, whichever runs better: noise on the outputs spoils the first."""
    windows = windows.without_validation()
    starts = [_newton_step(space, windows)]
    if space.origin.output_lags and spacing(windows.fitted) == 1:
        starts.append(_newton_step(space, windows.cut(1), feedback=True))
    start = min(starts, key=lambda position: windows.loss(space.model(position)))
    return run_epochs(_solver(space, windows, start, None).advance, _LINEAR_STEPS, _LINEAR_STEPS).weights


def independent_cells(errors: np.ndarray) -> int:
    """The effective sample size. A free run's errors are autocorrelated, so their number overstates the evidence."""
    cells = np.count_nonzero(~np.isnan(errors), axis=0)
    worth = cells @ [independence(persistence(column)) for column in errors.T]
    return int(max(worth, min(cells.sum(), _FEWEST_CELLS)))


def _without_nodes(space: Coordinates) -> Narx:
    blank = space.origin
    return replace(blank, hidden=0, weights=np.zeros(len(blank.matrix) * blank.targets))


def _newton_step(space: Coordinates, windows: SequenceWindows, feedback: bool = False) -> np.ndarray:
    """From the origin. That is the exact least-squares fit in one-step windows, or if the feedback stays as it is."""
    position = np.zeros(space.size)
    curvature, gradient = _normal_equations(space, windows, position, 1.0)
    free = space.size if feedback else (len(space.origin.taps) + 1) * space.origin.targets
    ridge = 1e-3 if feedback else 1.0
    position[:free] = -np.linalg.solve(curvature[:free, :free] + ridge * np.eye(free), gradient[:free])
    return position


def _normal_equations(
    space: Coordinates, windows: SequenceWindows, position: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    curvature, gradient = normal_equations(space.model(position), windows)
    back = space.basis.T
    return weight * (back @ (back @ curvature).T), weight * (back @ gradient)


def free_run_problem(space: Coordinates, windows: SequenceWindows, residuals: int) -> LeastSquares:
    """The errors are weighted as if there were only so many `residuals`."""
    return LeastSquares(
        loss=lambda position: windows.loss(space.model(position)),
        normal_equations=lambda position: _normal_equations(space, windows, position, residuals / windows.cells),
        residuals=residuals,
        validation_loss=(lambda position: windows.validation_loss(space.model(position)))
        if windows.has_validation
        else None,
    )


def _solver(
    space: Coordinates, windows: SequenceWindows, position: np.ndarray, decay: float | None
) -> LevenbergMarquardt:
    residuals = independent_cells(windows.errors(space.model(position))) if decay is None else windows.cells
    solver = LevenbergMarquardt(free_run_problem(space, windows, residuals), position, decay)
    solver.damping = _FIRST_DAMPING * residuals * solver.loss + 1e-9
    if decay is None:
        solver.decay = solver.loss + 1e-9  # right for weights of unit size
    return solver
