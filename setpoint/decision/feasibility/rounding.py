"""Settings with few digits, which break nothing that the exact ones keep.

The best point lies right at a limit, so the nearest short number is as often outside as inside.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from setpoint.decision.feasibility.repair import RepairOperator
from setpoint.decision.problem.variables import Variable

_FEWEST_STEPS = 200  # across a decision's range
_EXTRA_DIGITS, _NEIGHBOURS = 5, 6
_FARTHEST = 3  # steps; a recipe's sum may take a component past its neighbours


def rounded(operator: RepairOperator, raw: np.ndarray, excess: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`excess` gives (rows, limits), zero where a raw row keeps one. A row with no short form is left as it is."""
    columns = [variable.column for variable in operator.variables]

    def broken(rows: np.ndarray) -> np.ndarray:
        settings = rows[:, columns]
        is_free = operator.bounds[0] < operator.bounds[1]
        outside = is_free & ((settings < operator.bounds[0]) | (settings > operator.bounds[1]))
        own = [outside, operator.equalities.excess(settings), *(each.excess(settings) for each in operator.recipes)]
        return np.column_stack([*own, excess(rows)]) > 0

    result, waiting, was_broken = raw.copy(), np.arange(len(raw)), broken(raw)
    for stepped in _ever_finer(operator):
        for neighbours in (0, _NEIGHBOURS):
            tried = _candidates(stepped, raw[waiting], neighbours)
            is_near = np.abs(tried - raw[waiting])[..., columns] <= _FARTHEST * stepped.steps.sizes
            anew = broken(np.vstack(list(tried))).reshape(*tried.shape[:2], -1) & ~was_broken[waiting]
            is_sound = is_near.all(axis=2) & ~anew.any(axis=2)
            done = is_sound.any(axis=0)
            result[waiting[done]] = tried[is_sound.argmax(axis=0)[done], np.flatnonzero(done)]
            if not len(waiting := waiting[~done]):
                return result
    return result


def _ever_finer(operator: RepairOperator) -> Iterator[RepairOperator]:
    for digits in range(_EXTRA_DIGITS + 1):
        pairs = zip(operator.variables, *operator.bounds, strict=True)
        yield operator.for_variables([_with_step(variable, low, high, digits) for variable, low, high in pairs])


def _with_step(variable: Variable, low: float, high: float, extra_digits: int) -> Variable:
    if variable.step or variable.options is not None:
        return variable
    size = (high - low) / _FEWEST_STEPS if high > low else abs(low) / 1000 or 1.0
    return replace(variable, step=float(f"1e{int(np.floor(np.log10(size))) - extra_digits}"))


def _candidates(stepped: RepairOperator, raw: np.ndarray, neighbours: int) -> np.ndarray:
    """(candidates, rows, sources): the nearest steps, or else so many of the surrounding ones."""
    columns = [variable.column for variable in stepped.variables]
    if not neighbours:
        nearest = raw.copy()
        nearest[:, columns] = stepped.steps.rounded(raw[:, columns])
        return nearest[None]
    sides = np.random.default_rng(0).choice([-0.49, 0.49], (neighbours // 2, len(columns)))
    sides[0] = 0.49
    shifted = np.tile(raw, (neighbours + 1, 1, 1))
    shifted[1:, :, columns] += (np.vstack([sides, -sides]) * stepped.steps.sizes)[:, None]
    return stepped.repair(np.vstack(list(shifted))).reshape(shifted.shape)
