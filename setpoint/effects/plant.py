"""The model for advice: what the coming readings will be at any setting, for the plant as it is now."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from setpoint.common.columns import Columns
from setpoint.common.errors import Finding
from setpoint.effects.scatter import NORMAL
from setpoint.effects.shift import Shift
from setpoint.effects.surfaces import MoveSurface, SensorSurface, Surface
from setpoint.effects.target_effects import TargetEffects
from setpoint.effects.variability import Variability
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain, Sample
from setpoint.predictor.predictor import Estimate
from setpoint.predictor.record import Record


@dataclass(frozen=True)
class Unknown:
    """Why a decision's effect on a target cannot be told."""

    decision: str
    target: str
    verdict: str  # for gains.csv
    reason: str


@dataclass(frozen=True)
class PlantModel:
    """Consequences are none of its inputs. Those that the study needs are among its targets."""

    columns: Columns
    targets: tuple[str, ...]
    sample: Sample
    domain: ApplicabilityDomain
    neighbour_distance: NeighbourDistance
    record: Record
    surface: Surface
    limits: np.ndarray  # (2, targets): what is physically possible
    rmse: np.ndarray
    no_skill: dict[str, str]
    signs: dict[tuple[str, str], int]
    variability: Variability | None = None  # None with `trust: box`
    effects: Sequence[TargetEffects] = ()  # empty where the soft sensor gives the advice
    held_ranges: dict[int, tuple[float, float]] = field(default_factory=dict)
    horizon: int = 0  # rows of the record; 0 if it is no log
    unknown: Sequence[Unknown] = ()
    consequences: dict[str, str] = field(default_factory=dict)  # each with a decision that it follows
    findings: Sequence[Finding] = ()
    shifts: Sequence[Shift] = ()  # sudden changes since the record's readings

    @property
    def uses_sensor(self) -> bool:
        return not isinstance(self.surface, MoveSurface)

    def as_now(self, raw: np.ndarray) -> np.ndarray:
        """In a log, the free conditions take their recent middle."""
        if not (self.variability and self.horizon):
            return raw
        return self.variability.free.under(raw, self.variability.free.usual)

    def estimate(
        self, raw: np.ndarray, distance: np.ndarray | None = None, wanted: Sequence[int] | None = None
    ) -> tuple[Estimate, np.ndarray]:
        """With the standard errors. `raw` is `as_now`. Only the `wanted` targets get their whole interval."""
        steady = self.surface.steady(raw, distance)
        mean, low, high = steady.mean, steady.mean - steady.half_width, steady.mean + steady.half_width
        if self.variability:
            variation, features = self.variability.variation, self.variability.variation.features(raw)
            shift = variation.means(features)
            mean = mean + shift if self.horizon else mean
            low, high = mean - steady.half_width, mean + steady.half_width
            for target in range(len(self.targets)) if wanted is None else wanted:
                lower, upper = self.variability.offsets(features, steady, target)
                centre = mean[:, target] - shift[:, target]
                low[:, target] = np.fmin(low[:, target], centre + lower)
                high[:, target] = np.fmax(high[:, target], centre + upper)
        parts = np.array([mean, low, high, steady.standard_error])
        for each in self.shifts:
            parts[..., each.target] = each.applied(self.shift_features(raw), parts[..., each.target])
        mean, low, high, error = parts
        # Beyond an analyser's range, the reading is the end of that range, while a limit applies to the true value.
        expected = np.clip(np.clip(mean, *self._reading_ranges), *self.limits)
        low, high = np.clip(np.minimum(low, expected), *self.limits), np.clip(np.maximum(high, expected), *self.limits)
        return Estimate(expected, low, high), error

    def shift_features(self, raw: np.ndarray) -> np.ndarray:
        return self.neighbour_distance.encoder(self.columns.to_inputs(raw))

    def replayed(self, setting: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, targets): the readings that this setting would give in these of the recent rows, from now on."""
        assert self.variability
        variability, y = self.variability, np.empty((len(rows), len(self.targets)))
        steady, features = self.surface.steady(setting[None], None), variability.variation.features(setting[None])
        for target, felt in enumerate(variability.felt):
            means = self.surface.mean(np.vstack([setting, variability.free.under(setting, felt[rows])]), target)
            noise = variability.noise(features, steady, target)[0][0]
            errors = np.resize(noise + steady.doubt[0, target] * NORMAL, len(rows))
            y[:, target] = steady.mean[0, target] + means[1:] - means[0] + errors
        for each in self.shifts:
            y[:, each.target] += each.is_believed * each.at(self.shift_features(setting[None]))[0]
        return np.clip(y, *self.limits)

    def without_lattices(self) -> "PlantModel | None":
        """None if it imposes no declared gain by a lattice."""
        if isinstance(self.surface, SensorSurface) and self.surface.predictor.lattices:
            return replace(self, surface=SensorSurface(replace(self.surface.predictor, lattices=())))
        return None

    @cached_property
    def seen(self) -> np.ndarray:
        """(2, sources): the range of each input; for a decision in a log, that in which it was held."""
        seen = np.array([np.fmin.reduce(self.sample.raw), np.fmax.reduce(self.sample.raw)])
        for column, held in self.held_ranges.items():
            seen[:, column] = np.clip(held, *seen[:, column])
        return seen

    @cached_property
    def present(self) -> np.ndarray | None:
        """The raw row at which a log ends. A value that does not rest takes the median of its last few."""
        if not self.horizon:
            return None
        last = self.record.raw[-max(self.horizon // 5, 3) :]
        is_set = (last[-1] == last[-2]) | self.columns.text_sources
        return np.where(is_set, last[-1], np.ma.median(np.ma.masked_invalid(last), axis=0).filled(np.nan))

    @cached_property
    def _reading_ranges(self) -> np.ndarray:
        return np.array([own.reading_range for own in self.effects]).T if self.effects else self.limits
