"""What the optimiser may move, and the typical row at which all other inputs are held."""

from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
from scipy.spatial.distance import cdist

from setpoint.common.columns import UNSEEN, Columns, level_name
from setpoint.common.errors import InputError, suggestion
from setpoint.common.names import find, matches
from setpoint.common.wording import number
from setpoint.study.optimize import Decision, Value

_MOST_STEPS = 1e12
_ROUNDING = 1e-9  # of a step: 0.3 / 0.1 falls just short of 3
_FEWEST_ALIKE, _SHARE_ALIKE, _MOST_COMPARED = 30, 0.1, 1000  # rows behind the typical row


@dataclass(frozen=True)
class Variable:
    name: str
    column: int  # in a raw array
    low: float
    high: float
    options: np.ndarray | None = None  # listed values or category codes; the optimiser then picks a place in the list
    categorical: bool = False
    step: float = 0.0
    reach: tuple[float, float] = (-np.inf, np.inf)  # what the largest move allows
    bands: np.ndarray | None = None  # (bands, 2): where it can be set, if its values have gaps

    @staticmethod
    def of(column: int, decision: Decision, columns: Columns, seen: np.ndarray, now: float = np.nan) -> "Variable":
        """`seen` holds the column's values in the rows that `auto` goes by, and `now` is its current value."""
        variable = _declared(column, decision, columns, seen)
        where, span = f"optimize.decisions.{variable.name}", f"from {number(variable.low)} to {number(variable.high)}"
        if variable.categorical and (decision.step or decision.move is not None):
            raise InputError(f"{where}: it is a category, so it has no step or move. Limit it with {{values: [...]}}.")
        if decision.step:
            if max(abs(variable.low), abs(variable.high), 1e-3) > _MOST_STEPS * decision.step:
                raise InputError(f"{where}: a step of {number(decision.step)} is too fine for values {span}.")
            variable = replace(variable, step=decision.step)
            if np.greater(*variable.within(variable.low, variable.high)):
                raise InputError(f"{where}: no multiple of the step {number(decision.step)} lies {span}.")
        if decision.move is not None:
            if np.isnan(now):
                raise InputError(f"{where}: it has a largest move, so optimize.current must give its value.")
            low, high = (float(f"{end:.15g}") for end in (now - decision.move, now + decision.move))
            variable = replace(variable, reach=(min(low, now), max(high, now)))
            if np.greater(*variable.within(variable.low, variable.high)):
                raise InputError(
                    f"{where}: a move of {number(decision.move)} from {number(now)} reaches none of its settings, "
                    f"which run {span}."
                )
        return variable

    def in_bands(self, bands: np.ndarray | None) -> "Variable":
        """Kept out of the gaps between these. If each is a single setting, they are its options."""
        if bands is None:
            return self
        if self.step:  # a single setting stands at the nearest step, and a band ends at whole ones
            inward = np.column_stack([np.ceil(bands[:, 0] / self.step), np.floor(bands[:, 1] / self.step)])
            counts = np.where(bands[:, :1] < bands[:, 1:], np.sort(inward), np.rint(bands / self.step))
            bands = multiples(counts, self.step, 10.0**self.decimals)
        options = bands[:, 0] if (bands[:, 0] == bands[:, 1]).all() else None
        return replace(self, bands=bands, options=options)

    def allows(self, values: np.ndarray) -> np.ndarray:
        """Whether each is within the bounds and the largest move, and among the options if there are any."""
        inside = (max(self.low, self.reach[0]) <= values) & (values <= min(self.high, self.reach[1]))
        return inside if self.options is None else inside & np.isin(values, self.options)

    def nearest_band(self, values: np.ndarray) -> np.ndarray:
        """(2, values): the ends of the band that is nearest to each."""
        bands = np.array([[-np.inf, np.inf]]) if self.bands is None else self.bands
        return bands[np.abs(values[:, None] - np.clip(values[:, None], *bands.T)).argmin(axis=1)].T

    @property
    def decimals(self) -> int:
        """Rounding to so many makes a multiple of the step print as a person would write it."""
        return max(-int(Decimal(str(self.step)).as_tuple().exponent), 0)

    def within(self, low: float, high: float) -> tuple[float, float]:
        """The first and the last setting in this range that can be reached; low > high if there is none."""
        low, high = max(low, self.reach[0]), min(high, self.reach[1])
        if self.options is not None:
            inside = self.options[(low <= self.options) & (self.options <= high)]
            return (inside[0], inside[-1]) if len(inside) else (self.high + 1, self.low)
        if self.bands is not None:
            met = self.bands[(low <= self.bands[:, 1]) & (self.bands[:, 0] <= high)]
            low, high = (max(low, met[0, 0]), min(high, met[-1, 1])) if len(met) else (self.high + 1, self.low)
        if self.step:
            counts = np.array([np.ceil(low / self.step - _ROUNDING), np.floor(high / self.step + _ROUNDING)])
            low, high = multiples(counts, self.step, 10.0**self.decimals)
        return low, high

    def to_raw(self, genes: np.ndarray) -> np.ndarray:
        return genes if self.options is None else self.options[genes.astype(int)]

    def to_genes(self, values: np.ndarray) -> np.ndarray:
        """The nearest settings that are allowed."""
        if self.options is None:
            return np.clip(values, self.low, self.high)
        return np.abs(values[:, None] - self.options).argmin(axis=1).astype(float)


def multiples(counts: np.ndarray, step: float | np.ndarray, scale: float | np.ndarray) -> np.ndarray:
    """So many steps, as clean decimals. `scale` is the power of ten that makes the step whole."""
    return counts * np.rint(step * scale) / scale + 0.0  # adding zero turns -0 into 0


def current_row(
    given: dict[str, Value] | str, columns: Columns, targets: tuple[str, ...], raw: np.ndarray
) -> np.ndarray:
    """`optimize.current` as a raw row, with NaN for what it leaves open."""
    if isinstance(given, str):  # a blank in the last row takes the reading before it
        return raw[len(raw) - 1 - np.isfinite(raw[::-1]).argmax(axis=0), np.arange(raw.shape[1])]
    row = np.full(len(columns.sources), np.nan)
    for name, value in given.items():
        column = settable(name, columns, targets, "optimize.current")
        row[column] = raw_value(value, columns.sources[column], columns, "optimize.current")
    return row


def settable(name: str, columns: Columns, targets: tuple[str, ...], where: str) -> int:
    """The raw column of an input that the study wants to set."""
    if matches(name, targets):
        raise InputError(f"{where}: '{name}' is a target, so it cannot be set. Limit it under optimize.constraints.")
    if matches(name, columns.derived):
        raise InputError(f"{where}: '{name}' is derived, so it cannot be set. Set the columns that it comes from.")
    return columns.sources.index(find(name, columns.sources, where, "input"))


def raw_value(value: Value, name: str, columns: Columns, where: str) -> float:
    if name in columns.levels:
        if (code := columns.codes(name, [level_name(value)])[0]) == UNSEEN:
            raise InputError(
                f"{where}: '{name}' is never '{value}' in the data. {suggestion(value, columns.levels[name])}"
            )
        return code
    if isinstance(value, str):
        raise InputError(f"{where}: '{name}' holds numbers, and '{value}' is not one.")
    return value


def _declared(column: int, decision: Decision, columns: Columns, seen: np.ndarray) -> Variable:
    name = columns.sources[column]
    where, categorical = f"optimize.decisions.{name}", name in columns.levels
    seen = np.unique(seen[np.isfinite(seen)])
    if decision.bounds:
        if categorical:
            raise InputError(f"{where}: it is a category, so it has no range. Write `auto` or {{values: [...]}}.")
        return Variable(name, column, *decision.bounds)
    if decision.values:
        seen = np.unique([raw_value(value, name, columns, where) for value in decision.values])
    elif not len(seen):
        raise InputError(f"{where}: the data hold no value to take a range from.")
    # A switch or a count of pumps has nothing between its whole numbers.
    counted = len(seen) <= 6 and (seen == seen.round()).all() and (np.diff(seen) == 1).all()
    listed = decision.values or categorical or (counted and not decision.step)
    return Variable(name, column, seen[0], seen[-1], seen if listed else None, categorical)


def typical_row(
    rows: np.ndarray, categorical: np.ndarray, given: dict[int, float], variables: list[Variable]
) -> np.ndarray:
    """The median of the rows that best fit `given` and the bounds; if no real row resembles it, the nearest one."""
    span, misfit = _spans(rows), misfits(rows, categorical, given, variables)
    limits = {*given, *(variable.column for variable in variables)}
    wanted = max(_FEWEST_ALIKE, int(_SHARE_ALIKE * len(rows)) if (misfit == 0).sum() < _FEWEST_ALIKE else 0)
    alike = rows[misfit <= np.sort(misfit)[:wanted][-1]]

    middle = np.array([_middle(column, is_text) for column, is_text in zip(alike.T, categorical, strict=True)])
    held = [column for column in range(rows.shape[1]) if column not in limits and np.isfinite(middle[column])]
    if len(held) > 1:
        sample = alike[:: len(alike) // _MOST_COMPARED + 1][:, held]
        sample = np.where(np.isnan(sample), middle[held], sample)
        to_middle = np.abs((sample - middle[held]) / span[held]).sum(axis=1)
        between = cdist(sample / span[held], sample / span[held], "cityblock")
        np.fill_diagonal(between, np.inf)
        if len(sample) > 1 and to_middle.min() > np.quantile(between.min(axis=1), 0.75):
            middle[held] = sample[to_middle.argmin()]
    middle[list(given)] = list(given.values())
    return middle


def misfits(
    rows: np.ndarray, categorical: np.ndarray, given: dict[int, float], variables: list[Variable]
) -> np.ndarray:
    """How far each row is from the given values and the decisions' bounds, in shares of the columns' ranges."""
    limits = {column: (value, value) for column, value in given.items()}
    limits |= {variable.column: (variable.low, variable.high) for variable in variables}
    misfit, span = np.zeros(len(rows)), _spans(rows)
    for column, (low, high) in limits.items():
        outside = np.abs(rows[:, column] - np.clip(rows[:, column], low, high))
        misfit += np.nan_to_num(outside > 0 if categorical[column] else outside / span[column], nan=1.0)
    return misfit


def _spans(rows: np.ndarray) -> np.ndarray:
    span = np.nan_to_num(np.fmax.reduce(rows) - np.fmin.reduce(rows))
    return np.where(span > 0, span, 1.0)


def _middle(values: np.ndarray, categorical: bool) -> float:
    """The commonest category, or a median that is one of the values."""
    values = values[np.isfinite(values)]
    if not len(values):
        return np.nan
    return float(np.bincount(values.astype(int)).argmax()) if categorical else np.quantile(values, 0.5, method="lower")
