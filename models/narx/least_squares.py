"""Levenberg-Marquardt on the free-run error."""

from dataclasses import replace

import numpy as np

from setpoint.models.narx.derivatives import Coordinates, normal_equations
from setpoint.models.narx.structure import independence
from setpoint.models.narx.windows import SequenceWindows, persistence, spacing
from setpoint.models.trainers.levenberg_marquardt import LeastSquares, LevenbergMarquardt
from setpoint.models.trainers.loop import Progress, run_epochs
from setpoint.models.trainers.settings import Settings, require
from setpoint.predictor.cores.narx import Narx

_MOST_WEIGHTS = 5000
_WORK = 1.5e8  # cells x weights x steps
_FIRST_DAMPING = 0.01
_FEWEST_CELLS = 30
_FIRST_READOUT = 0.02
_BOLD_HORIZON, _BOLD_DECAY, _BOLD_STEPS = 20, 1e-4, 10  # measurements in a window; a share of the squared error
_LINEAR_STEPS, _PATIENCE = 6, 12


def first_position(space: Coordinates, record: SequenceWindows, rng: np.random.Generator, bold: bool) -> np.ndarray:
    """The linear model, with hidden nodes that do next to nothing yet.

    Weight decay can keep them so although the plant is far from linear. A bold start first trains them with little
    decay, in short windows: there the error has few local minima, and the model meets states it would not reach alone.
    """
    linear_space = Coordinates.around(_without_nodes(space), space.rates)
    start = space.parts(space.draw(rng, output_spread=_FIRST_READOUT))
    start.matrix[:, : start.targets] = linear_space.parts(fit_linear(linear_space, record)).matrix
    if not (bold and start.hidden):
        return start.weights
    windows = record.without_held().cut(_BOLD_HORIZON * spacing(record.fitted))
    decay = _BOLD_DECAY * windows.cells * windows.loss(space.model(start.weights))
    return run_epochs(_solver(space, windows, start.weights, decay).advance, _BOLD_STEPS, _BOLD_STEPS).weights


def require_few_weights(space: Coordinates) -> None:
    expected = f"another, such as 'adam', for more than {_MOST_WEIGHTS:,} weights (here {space.size:,})"
    require(space.size <= _MOST_WEIGHTS, "trainer", "lm", expected)


def polish(space: Coordinates, record: SequenceWindows, position: np.ndarray, settings: Settings) -> Progress:
    require_few_weights(space)
    steps = settings.epochs or int(np.clip(_WORK // (space.size * (record.cells + 10 * space.size)), 15, 100))
    solver = _solver(space, record, position, settings.weight_decay)
    return run_epochs(solver.advance, steps, settings.patience or _PATIENCE)


def fit_linear(space: Coordinates, record: SequenceWindows) -> np.ndarray:
    """From the one-step fit or a low-pass filter, whichever runs better: noise on the outputs spoils the first."""
    record = record.without_held()
    starts = [_newton_step(space, record)]
    if space.origin.output_lags and spacing(record.fitted) == 1:
        starts.append(_newton_step(space, record.cut(1), feedback=True))
    start = min(starts, key=lambda position: record.loss(space.model(position)))
    return run_epochs(_solver(space, record, start, None).advance, _LINEAR_STEPS, _LINEAR_STEPS).weights


def independent_cells(errors: np.ndarray) -> int:
    """Successive errors of a free run are much alike. Counted in full, they would be evidence for anything."""
    cells = np.count_nonzero(~np.isnan(errors), axis=0)
    worth = cells @ [independence(persistence(column)) for column in errors.T]
    return int(max(worth, min(cells.sum(), _FEWEST_CELLS)))


def _without_nodes(space: Coordinates) -> Narx:
    blank = space.origin
    return replace(blank, hidden=0, weights=np.zeros(len(blank.matrix) * blank.targets))


def _newton_step(space: Coordinates, record: SequenceWindows, feedback: bool = False) -> np.ndarray:
    """From the origin. That is the exact least-squares fit in one-step windows, or if the feedback stays as it is."""
    position = np.zeros(space.size)
    curvature, gradient = _normal_equations(space, record, position, 1.0)
    free = space.size if feedback else (len(space.origin.taps) + 1) * space.origin.targets
    ridge = 1e-3 if feedback else 1.0
    position[:free] = -np.linalg.solve(curvature[:free, :free] + ridge * np.eye(free), gradient[:free])
    return position


def _normal_equations(
    space: Coordinates, record: SequenceWindows, position: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    curvature, gradient = normal_equations(space.model(position), record)
    back = space.basis.T
    return weight * (back @ (back @ curvature).T), weight * (back @ gradient)


def _solver(
    space: Coordinates, record: SequenceWindows, position: np.ndarray, decay: float | None
) -> LevenbergMarquardt:
    residuals = independent_cells(record.errors(space.model(position))) if decay is None else record.cells
    problem = LeastSquares(
        loss=lambda position: record.loss(space.model(position)),
        normal_equations=lambda position: _normal_equations(space, record, position, residuals / record.cells),
        residuals=residuals,
        held_loss=(lambda position: record.held_loss(space.model(position))) if record.holds else None,
    )
    solver = LevenbergMarquardt(problem, position, decay)
    solver.damping = _FIRST_DAMPING * residuals * solver.loss + 1e-9
    if decay is None:
        solver.decay = solver.loss + 1e-9  # right for weights of unit size
    return solver
