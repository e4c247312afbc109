"""The repair operator, which moves a candidate to what can be set: exact sums, recipes, whole steps, small moves."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.common.wording import assignments, quoted
from setpoint.decision.feasibility.equalities import Equalities
from setpoint.decision.problem.recipes import Components
from setpoint.decision.problem.spec import OptimizationSpec, Scenario
from setpoint.decision.problem.variables import Variable, multiples
from setpoint.effects.properties import PropertyTable, with_properties


@dataclass(frozen=True)
class Steps:
    sizes: np.ndarray  # 0 for a decision without a step
    scales: np.ndarray  # the powers of ten that make them whole
    groups: list[np.ndarray]  # decisions whose steps count alike in every equality, the coarsest first

    @classmethod
    def of(cls, variables: list[Variable], weights: np.ndarray) -> "Steps":
        """`weights` (decisions, equalities) are those of the linear equalities."""
        sizes = np.array([variable.step for variable in variables])
        effects = weights * sizes[:, None]
        waiting, groups = np.flatnonzero(effects.any(axis=1)), []
        while len(waiting):
            coarsest = effects[waiting[np.abs(effects[waiting]).sum(axis=1).argmax()]]
            alike = np.isclose(effects[waiting], coarsest, rtol=1e-8, atol=0).all(axis=1)
            groups.append(waiting[alike])
            waiting = waiting[~alike]
        return cls(sizes, 10.0 ** np.array([variable.decimals for variable in variables]), groups)

    def rounded(self, settings: np.ndarray) -> np.ndarray:
        """Each to its nearest step."""
        stepped, settings = np.flatnonzero(self.sizes), settings.copy()
        sizes = self.sizes[stepped]
        settings[:, stepped] = multiples(np.rint(settings[:, stepped] / sizes), sizes, self.scales[stepped])
        return settings

    def rounded_together(self, settings: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The group's columns in whole steps with the nearest total, by the largest remainder method."""
        whole, remainders = np.divmod(settings[:, group] / self.sizes[group] + 1e-9, 1)
        places = (-remainders).argsort(axis=1).argsort(axis=1)
        counts = whole + (places < np.rint(remainders.sum(axis=1, keepdims=True)))
        return multiples(counts, self.sizes[group], self.scales[group])


@dataclass(frozen=True)
class RepairOperator:
    """Works on raw rows, and changes only their decisions and what a category among those fixes."""

    bounds: np.ndarray  # (2, decisions), in raw values. A listed decision keeps to its options within them
    variables: list[Variable]
    least: np.ndarray  # each decision's smallest setting above zero; -inf where no recipe gives one
    recipes: list[Components]
    equalities: Equalities
    steps: Steps
    tables: tuple[PropertyTable, ...]

    @classmethod
    def of(cls, spec: OptimizationSpec, scenario: Scenario, bounds: np.ndarray) -> "RepairOperator":
        """`bounds` are those that the data allow; equal ones hold a decision. May be narrowed until low > high."""
        variables, least = spec.variables, np.full(len(spec.variables), -np.inf)
        for recipe in (recipe for recipe in spec.recipes if recipe.least):
            least[recipe.places] = np.maximum(least[recipe.places], recipe.least)
        low, high, least = np.array([_narrowed(*each) for each in zip(variables, *bounds, least, strict=True)]).T
        bounds = np.array([low, high])
        equalities = Equalities.of(spec, scenario, bounds)
        steps = Steps.of(variables, equalities.weights)
        return cls(bounds, variables, least, spec.recipes, equalities, steps, scenario.tables)

    def for_variables(self, variables: list[Variable]) -> "RepairOperator":
        """For the same decisions with other steps."""
        low, high, least = np.array(
            [_narrowed(*each) for each in zip(variables, *self.bounds, self.least, strict=True)]
        ).T
        steps = Steps.of(variables, self.equalities.weights)
        return replace(self, bounds=np.array([low, high]), variables=variables, least=least, steps=steps)

    def repair(self, raw: np.ndarray) -> np.ndarray:
        """The nearest rows that can be set. What cannot be repaired shows in `excess`, or breaks a constraint."""
        raw = with_properties(raw, self.tables)
        settings = np.clip(raw[:, self._columns], *self.bounds)
        low, high = self._row_bounds(settings)
        settings = np.clip(settings, low, high)
        for place, variable in enumerate(self.variables):
            if variable.options is not None:
                nearest = variable.to_raw(variable.to_genes(settings[:, place]))
                settings[:, place] = low[:, place] = high[:, place] = nearest
            elif variable.bands is not None:
                band = np.clip(variable.nearest_band(settings[:, place]), low[:, place], high[:, place])
                settings[:, place], (low[:, place], high[:, place]) = np.clip(settings[:, place], *band), band
        settings = self.equalities.project(settings, low, high)
        for group in self.steps.groups:  # the finer decisions make up for the rounding of the coarser
            settings[:, group] = low[:, group] = high[:, group] = self.steps.rounded_together(settings, group)
            settings = self.equalities.project(settings, low, high)
        repaired = raw.copy()
        repaired[:, self._columns] = self.steps.rounded(settings)
        return with_properties(repaired, self.tables)

    def excess(self, raw: np.ndarray) -> np.ndarray:
        """Zero for a row that is within the bounds, on its steps, and keeps the recipes and linear equalities."""
        settings = raw[:, self._columns]
        unsettable = settings != self.steps.rounded(np.clip(settings, *self.bounds))
        broken = unsettable.sum(axis=1) + self.equalities.excess(settings).sum(axis=1)
        return sum((recipe.excess(settings) for recipe in self.recipes), broken)

    def why_unmet(self, closest: np.ndarray) -> str:
        """What the one row in `closest` breaks, as the reason for a refusal."""
        settings, names = closest[:, self._columns], np.array([variable.name for variable in self.variables])
        missed = self.equalities.excess(settings)[0] > 0
        unmet = [f"'{text}'" for text, miss in zip(self.equalities.texts, missed, strict=True) if miss]
        unmet += [f"the recipe of {quoted(names[r.places])}" for r in self.recipes if r.excess(settings)[0]]
        shown = self.equalities.weights[:, missed].any(axis=1) if missed.any() else np.ones(len(names), bool)
        ranges = zip(names[shown], *self.bounds[:, shown], strict=True)
        limits = ["bounds", *["steps"] * bool(self.steps.sizes.any()), *["recipes"] * bool(self.recipes)]
        limits += ["largest moves"] * any(np.isfinite(variable.reach[0]) for variable in self.variables)
        return (
            f"No setting within the {', '.join(limits)} meets {' and '.join(dict.fromkeys(unmet)) or 'them all'}. "
            f"The closest has {assignments(zip(names[shown], settings[0, shown], strict=True))}; there is room for "
            f"{', '.join(f'{name} from {low:g} to {high:g}' for name, low, high in ranges)}."
        )

    @property
    def _columns(self) -> list[int]:
        return [variable.column for variable in self.variables]

    def _row_bounds(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's own bounds, once it is settled which components are in."""
        used = settings >= self.least / 2
        for recipe in self.recipes:
            used &= recipe.kept_components(settings * used, self.bounds)
        used |= self.bounds[0] > 0
        return np.where(used, np.maximum(self.bounds[0], self.least), 0), np.where(used, self.bounds[1], 0)


def _narrowed(variable: Variable, low: float, high: float, least: float) -> tuple[float, float, float]:
    """The decision's lowest and highest setting, and its lowest that is worth adding."""
    if low == high and variable.options is not None:  # a held decision stands at the nearest setting
        low = high = variable.to_raw(variable.to_genes(np.array([low])))[0]
    elif low == high and variable.bands is not None:
        low = high = np.clip(low, *variable.nearest_band(np.array([low]))[:, 0])
    if variable.step and low == high:
        nearest = np.rint(low / variable.step) * variable.step
        low = high = np.clip(nearest, *variable.within(variable.low, variable.high))
    low, high = variable.within(low, high)
    if least < 0 or low > high:
        return low, high, least
    first, last = variable.within(max(low, least), high)
    if low > 0:
        return first, last, first
    return (low, high, first) if first <= last else (0.0, 0.0, least)
