"""The `optimize` section, checked against the model's columns and put in terms of arrays."""

import ast
from dataclasses import dataclass, replace

import numpy as np

from setpoint.common import thresholds
from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import find, matches
from setpoint.common.wording import quoted
from setpoint.decision.problem.categories import allowed_levels, at_levels, property_tables
from setpoint.decision.problem.recipes import Components
from setpoint.decision.problem.variables import Variable, current_row, misfits, raw_value, settable, typical_row
from setpoint.effects.levels import settable_bands
from setpoint.effects.properties import PropertyTable, with_properties
from setpoint.predictor.domain import Sample
from setpoint.study.categories import require_quotes, spelt
from setpoint.study.optimize import Decision, Objective, Optimize, Value

Values = dict[str, np.ndarray]
RESERVED = ("rank", "score")
_PROBES = 200
_ROUNDING = 1e-15  # steps land right on a limit, and 0.1 + 0.2 is just above 0.3


@dataclass(frozen=True)
class Scenario:
    given: dict[str, Value]  # the scenario's own inputs
    columns: list[int]  # theirs, in a raw array
    row: np.ndarray  # raw, with every input that is not a decision set
    tables: tuple[PropertyTable, ...] = ()  # the levels that it allows of each category that has properties


class OptimizationSpec:
    """Building one raises `InputError` for any mistake in the section, so it can be checked before training."""

    def __init__(self, section: Optimize, columns: Columns, targets: tuple[str, ...], sample: Sample) -> None:
        if section.candidates:  # `suggest` takes the list out of the section, and keeps to it
            raise InputError(
                "optimize.candidates: only `suggest` keeps to this list, so advice could be a run that is not on it. "
                "To accept that, add --set optimize.candidates=null."
            )
        section = _within_derived_ranges(_with_known_categories(section, columns), columns, targets, sample.raw)
        self.section, self.columns, self.targets = section, columns, targets
        self.is_cautious = section.trust == "data"  # stay inside the data, and allow for the model's error
        self.margin_share = 1.0  # of the margin that a limit keeps
        self.objectives: dict[str, Objective] = {}
        known = self.values(sample.raw, sample.y)
        chosen = self._rows_meeting_where(known)
        self.raw, self.y = sample.raw[chosen], sample.y[chosen]  # the real rows that meet `where`
        self.current: np.ndarray | None = None  # a raw row, with NaN where no current value is given
        if section.current is not None:
            self.current = current_row(section.current, columns, targets, sample.raw)
        now = np.full(len(columns.sources), np.nan) if self.current is None else self.current
        self.tables = property_tables(sample.raw, columns)
        self.variables: list[Variable] = []
        for name, decision in section.decisions.items():
            column = settable(name, columns, targets, "optimize.decisions")
            self.variables.append(self._variable(column, decision, sample.raw[:, column], now[column]))
        self.decision_columns = [variable.column for variable in self.variables]
        self.bounds = np.array([(each.low, each.high) for each in self.variables], float).T  # (2, decisions)
        self.recipes = [Components.of(recipe, self.variables) for recipe in section.recipes]
        self.fixed = self._held_at_current(now) | self._settings(section.fixed, "optimize.fixed")
        self.scenarios = [self._scenario(given) for given in section.scenarios]
        self.objectives = self._objectives(list(known))
        self.signs = np.array([1.0 if objective.goal == "min" else -1.0 for objective in self.objectives.values()])
        self._spreads: dict[tuple[str, int], float] = {}
        self._check_constraints()
        self.objective_targets = self.targets_used([f"`{name}`" for name in self.objectives])
        self.limits_on_targets = [text for text in section.constraints if self.targets_used([text])]
        self.limited_targets = self.target_places(self.limits_on_targets)

    def rows(self, genes: np.ndarray, scenario: Scenario) -> np.ndarray:
        """The raw inputs of each candidate."""
        raw = np.tile(scenario.row, (len(genes), 1))
        for variable, values in zip(self.variables, genes.T, strict=True):
            raw[:, variable.column] = variable.to_raw(values)
        return with_properties(raw, scenario.tables)

    def probes(self, scenario: Scenario, bounds: np.ndarray) -> tuple[np.ndarray, Values]:
        """Random settings within `bounds` (2, decisions), and their values beside the targets of random real rows."""
        rng, count = np.random.default_rng(0), _PROBES + 4 * len(self.variables)
        drawn = bounds[0] + rng.random((count, len(self.variables))) * (bounds[1] - bounds[0])
        raw = self.rows(
            np.column_stack([v.to_genes(x) for v, x in zip(self.variables, drawn.T, strict=True)]), scenario
        )
        return raw, self.values(raw, self.y[rng.integers(len(self.y), size=count)])

    def most_alike(self, row: np.ndarray, columns: list[int]) -> np.ndarray:
        """The real rows, sorted by how well they fit the decisions' bounds and `row` in these columns."""
        misfit = misfits(self.raw, self.columns.text_sources, {c: row[c] for c in columns}, self.variables)
        return self.raw[np.lexsort([np.random.default_rng(0).random(len(misfit)), misfit])]

    def values(self, raw: np.ndarray, y: np.ndarray) -> Values:
        """Everything that a formula may name: inputs, targets, derived columns and objectives."""
        values = self.columns.named(raw) | dict(zip(self.targets, y.T, strict=True))
        values = self.columns.with_derived(values, len(raw))
        for name, objective in self.objectives.items():
            if objective.formula:
                values[name] = np.broadcast_to(formula(objective.formula)(values), len(raw))
        return values

    def scores(self, values: Values) -> np.ndarray:
        """(rows, objectives), in the user's units."""
        return np.column_stack([values[name] for name in self.objectives])

    def excess(self, text: str, values: Values, equalities: bool = True) -> np.ndarray:
        """How far a constraint is broken, relative to the size of its sides; 0 where it holds."""
        rule, total = formula(text), np.zeros(len(values[self.targets[0]]))
        if not rule.comparisons():
            return total + (rule(values) <= 0)
        for place, (left_side, kind, right_side) in enumerate(rule.comparisons()):
            if is_text(left_side) or is_text(right_side):
                total += rule.side(ast.Compare(left_side, [kind()], [right_side]), values) <= 0
                continue
            left, right = rule.side(left_side, values), rule.side(right_side, values)
            with np.errstate(all="ignore"):
                if kind is ast.Eq:
                    broken = _outside_band(left, right, self._spread(text, place)) * equalities
                else:
                    gap = (left - right) / (np.abs(left) + np.abs(right) + 1e-300)
                    broken = {
                        ast.LtE: gap - _ROUNDING, ast.GtE: -gap - _ROUNDING, ast.Lt: gap + 1e-12, ast.Gt: 1e-12 - gap,
                        ast.NotEq: gap == 0,
                    }[kind]  # fmt: skip
            total += np.where(np.isnan(broken), 1.0, np.maximum(broken, 0))
        return total

    def bounds_in(self, constraint: str) -> list[tuple[str, bool, float]]:
        """As `Formula.bounds`, with the columns' own names."""
        known = list(self.values(self.raw[:1], self.y[:1]))
        return [(matches(typed, known)[0], is_upper, mark) for typed, is_upper, mark in formula(constraint).bounds()]

    def limits_by_column(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value that the constraints allow a column, where they name it alone."""
        limits = dict[str, tuple[float, float]]()
        for name, is_upper, mark in (each for text in self.section.constraints for each in self.bounds_in(text)):
            low, high = limits.get(name, (-np.inf, np.inf))
            limits[name] = (low, min(high, mark)) if is_upper else (max(low, mark), high)
        return limits

    def targets_used(self, texts: list[str] | None = None) -> list[str]:
        """The targets that these formulas rest on; by default, all objectives and constraints."""
        used = self._columns_behind(texts)
        return [target for target in self.targets if target in used]

    def inputs_used(self, texts: list[str] | None = None) -> list[int]:
        """The same for the raw columns that they name."""
        return np.flatnonzero(np.isin(self.columns.sources, list(self._columns_behind(texts)))).tolist()

    def _columns_behind(self, texts: list[str] | None) -> set[str]:
        if texts is None:
            texts = [f"`{name}`" for name in self.objectives] + list(self.section.constraints)
        definitions = self.columns.derived | {name: o.formula for name, o in self.objectives.items() if o.formula}
        used: set[str] = set()
        for name in (name for text in texts for name in formula(text).names):
            own = matches(name, (*self.targets, *self.columns.sources))
            used.update(own or self._columns_behind([definitions[known] for known in matches(name, definitions)]))
        return used

    def target_places(self, texts: list[str]) -> list[int]:
        return [self.targets.index(name) for name in self.targets_used(texts)]

    def _spread(self, text: str, place: int) -> float:
        """The interquartile range of the difference between a comparison's sides."""
        if (text, place) not in self._spreads:
            rule, values = formula(text), self.probes(self.scenarios[0], self.bounds)[1]
            left, _, right = rule.comparisons()[place]
            gaps = np.ravel(rule.side(left, values) - rule.side(right, values))
            gaps = gaps[np.isfinite(gaps)]
            self._spreads[text, place] = np.ptp(np.quantile(gaps, [0.25, 0.75])) if len(gaps) else 0.0
        return self._spreads[text, place]

    def _variable(self, column: int, decision: Decision, history: np.ndarray, now: float) -> Variable:
        variable = Variable.of(column, decision, self.columns, self.raw[:, column], now)
        is_property = any(column in table.columns for table in self.tables)
        if self.is_cautious and variable.options is None and not is_property:
            variable = variable.in_bands(settable_bands(history))
        if variable.bands is not None and not decision.bounds:  # off is 0, though the instrument never read quite that
            variable = replace(variable, low=min(variable.low, variable.nearest_band(np.array([variable.low]))[1, 0]))
        return at_levels(variable, self.tables, self.columns)

    def _held_at_current(self, now: np.ndarray) -> dict[int, float]:
        """The current values of the inputs that no decision, scenario or category sets."""
        moved = {*self._settings(self.section.scenarios[0], "optimize.scenarios"), *self.decision_columns}
        stated = moved | set(self._settings(self.section.fixed, "optimize.fixed"))
        moved |= {column for table in self.tables if stated & set(table.columns) for column in table.columns}
        return {column: value for column, value in enumerate(now) if np.isfinite(value) and column not in moved}

    def _rows_meeting_where(self, known: Values) -> np.ndarray:
        rows = len(known[self.targets[0]])
        if not self.section.where:
            return np.ones(rows, bool)
        self._check_names(self.section.where, list(known), "optimize.where")
        chosen = np.broadcast_to(formula(self.section.where)(known) > 0, rows)
        if not chosen.any():
            raise InputError(f"optimize.where: no row meets '{self.section.where}'.")
        return chosen

    def _settings(self, given: dict[str, Value], where: str) -> dict[int, float]:
        settings = {}
        for name, value in given.items():
            column = settable(name, self.columns, self.targets, where)
            if column in self.decision_columns:
                raise InputError(f"{where}: '{name}' is also a decision. It can be only one of the two.")
            settings[column] = raw_value(value, self.columns.sources[column], self.columns, where)
        return settings

    def _scenario(self, given: dict[str, Value]) -> Scenario:
        own = self._settings(given, "optimize.scenarios")
        if twice := [self.columns.sources[column] for column in own if column in self.fixed]:
            raise InputError(f"optimize.scenarios: {quoted(twice)} is also fixed. It can be only one of the two.")
        row = typical_row(self.raw, self.columns.text_sources, self.fixed | own, self.variables)
        tables = tuple(allowed_levels(table, self.fixed | own, self.variables, self.columns) for table in self.tables)
        row = with_properties(row[None], tables)[0]
        named = self.columns.named(row[None])
        names = [self.columns.sources[column] for column in own]
        return Scenario({name: named[name][0] for name in names}, list(own), row, tables)

    def _objectives(self, known: list[str]) -> dict[str, Objective]:
        objectives: dict[str, Objective] = {}
        for name, objective in self.section.objectives.items():
            if objective.formula is None:
                name = find(name, known, "optimize.objectives (an objective without a formula is a column)")
                if name in self.columns.levels:
                    raise InputError(f"optimize.objectives: '{name}' is a category, so it has no least or most.")
            elif matches(name, known):
                raise InputError(f"optimize.objectives.{name}: a column has this name. Give the formula another.")
            else:
                self._check_names(objective.formula, [*known, *objectives], f"optimize.objectives.{name}")
            objectives[name] = objective
        shown = [*objectives, *self.targets, *self.scenarios[0].given, *(each.name for each in self.variables)]
        if taken := [name for name in shown if name in RESERVED]:
            raise InputError(f"optimize: pareto.csv has a column {quoted(taken)} of its own. Rename yours.")
        return objectives

    def _check_constraints(self) -> None:
        values = self.values(self.raw, self.y)
        for text in self.section.constraints:
            self._check_names(text, list(values), "optimize.constraints")
            if not isinstance(formula(text).tree, ast.Compare | ast.BoolOp | ast.UnaryOp):
                raise InputError(f"optimize.constraints: '{text}' compares nothing. Write it like `{text} <= 100`.")
            self.excess(text, values)

    def _check_names(self, text: str, known: list[str], where: str) -> None:
        require_quotes(text, known, self.columns.levels, where)
        for name in formula(text).names:
            find(name, list(dict.fromkeys(known)), where, "input or target")


def _with_known_categories(section: Optimize, columns: Columns) -> Optimize:
    def known(text: str | None, key: str) -> str | None:
        return text and spelt(text, columns.levels, f"optimize.{key}")

    objectives = {
        name: each.model_copy(update={"formula": known(each.formula, f"objectives.{name}")})
        for name, each in section.objectives.items()
    }
    constraints = tuple(known(text, "constraints") for text in section.constraints)
    where = known(section.where, "where")
    return section.model_copy(update={"objectives": objectives, "constraints": constraints, "where": where})


def _within_derived_ranges(section: Optimize, columns: Columns, targets: tuple[str, ...], raw: np.ndarray) -> Optimize:
    """Outside its range a derived input is missing to the model, and a search would exploit the fill."""
    known = columns.with_derived(columns.named(raw[:1]), len(raw[:1]))
    derived = [name for name in columns.derived if name in known and name not in targets]
    limits = [
        f"`{name}` {sign} {end}"
        for name in derived
        for sign, end in zip((">=", "<="), columns.limits(name), strict=True)
        if np.isfinite(end)
    ]
    added = [text for text in limits if text not in section.constraints]
    return section.model_copy(update={"constraints": (*section.constraints, *added)})


def is_text(side: ast.expr) -> bool:
    return isinstance(side, ast.Constant) and isinstance(side.value, str)


def _outside_band(left: np.ndarray, right: np.ndarray, spread: float) -> np.ndarray:
    """A search can only follow an equality that has some width. The repair operator keeps the linear ones exactly."""
    size = np.maximum(np.abs(left), np.abs(right))
    band = np.minimum(thresholds.EQUALITY_BAND_OF_SIZE * size, thresholds.EQUALITY_BAND_OF_SPREAD * spread)
    band = np.maximum(band, thresholds.EQUALITY_MIN_BAND * (size + spread))
    return (np.abs(left - right) - band) / (size + spread + 1e-300)
