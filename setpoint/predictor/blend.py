"""Trained models with their preparation, and their weighted average.

Given a timeline or a step, a model predicts rows as they follow each other. Given neither, it predicts the steady state
under each row's inputs, or NaN where there is none.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from setpoint.common.arrays import in_blocks, slices
from setpoint.common.storage import fingerprint, stored
from setpoint.common.timeline import Timeline
from setpoint.common.tracing import possibly
from setpoint.predictor.cores.network import Network, Stack
from setpoint.predictor.cores.protocol import AutoregressiveCore, Core, RecurrentCore, SteppingCores
from setpoint.predictor.encoding import Encoder, Scale, level_off
from setpoint.predictor.season import Season
from setpoint.predictor.step import Step

if TYPE_CHECKING:
    from setpoint.predictor.history import History  # it imports numba, which a static model does without

_REWEIGHTINGS = 3
_LEAST_WEIGHT = 0.7  # of the members that give a number, for the blend to give one


@stored
@dataclass(frozen=True)
class Member:
    encoder: Encoder
    core: Core
    target_scale: Scale
    season: Season | None = None
    history: "History | None" = None
    seen: np.ndarray | None = None  # (2, targets): their range in training, beyond which a prediction levels off

    @cached_property
    def recurrent(self) -> RecurrentCore | None:
        """The core, if it has a state of its own."""
        return self.core if isinstance(self.core, RecurrentCore) else None

    @property
    def dynamic(self) -> bool:
        return bool(self.recurrent or self.history or self.season)

    @cached_property
    def preparation(self) -> bytes:
        """Equal for members whose features are the same."""
        return self.encoder.fingerprint + fingerprint(self.season)

    def predict(self, x: np.ndarray, timeline: Timeline | None = None) -> np.ndarray:
        if timeline is None or not self.dynamic:
            return in_blocks(lambda rows: self.steady(self.encoder(rows)), x)
        return self.follow(self.features(x, timeline), timeline)

    def follow(self, z: np.ndarray, timeline: Timeline) -> np.ndarray:
        return np.concatenate(list(self.blocks(z, timeline)))

    def blocks(self, z: np.ndarray, timeline: Timeline) -> Iterator[np.ndarray]:
        """A run through time, one of `slices` after another."""
        if self.recurrent:
            scaled = self.recurrent.blocks(self.history.whole(z, timeline) if self.history else z, timeline.age == 0)
        elif self.history:
            scaled = (self.core.predict(block) for _, block in self.history.blocks(z, timeline))
        else:
            scaled = (self.core.predict(z[rows]) for rows in slices(len(z)))
        return map(self._in_units, scaled)

    def step(self, z: np.ndarray, step: Step, stack: SteppingCores | None) -> np.ndarray:
        """One row of that run. A recurrent core takes it in a `stack`."""
        z = self.history.step(z, step) if self.history else z
        return self._in_units(stack.step(z, step) if stack else self.core.predict(z))

    def one_step(self, x: np.ndarray, y: np.ndarray, timeline: Timeline) -> np.ndarray | None:
        """Predictions from the measured past in place of its own. None unless the core is autoregressive."""
        if not isinstance(self.core, AutoregressiveCore):
            return None
        scaled = self.core.one_step(self.features(x, timeline), self.target_scale.apply(y), timeline.starts)
        return self._in_units(scaled)

    def features(self, x: np.ndarray, time: Timeline | Step) -> np.ndarray:
        z = in_blocks(self.encoder, time.carry_forward(x))
        return np.hstack([z, self.season(time.seconds)]) if self.season else z

    def _in_units(self, scaled: np.ndarray) -> np.ndarray:
        values = self.target_scale.undo(scaled)
        return values if self.seen is None else level_off(values, self.seen)

    def steady(self, z: np.ndarray) -> np.ndarray:
        if self.season:  # at its average
            z = np.hstack([z, np.zeros((z.shape[0], self.season.profile.shape[1]), like=z)])
        z = self.history.steady(z) if self.history else z
        return self._in_units(self.recurrent.steady(z) if self.recurrent else self.core.predict(z))


@stored
@dataclass(frozen=True)
class Blend:
    members: tuple[Member, ...]
    weights: np.ndarray  # (members, targets); each column sums to 1
    outlier_scale: np.ndarray | None = None  # (targets,) a member that stands this far from the rest counts half

    @cached_property
    def dynamic(self) -> bool:
        return any(member.dynamic for member in self.members)

    @cached_property
    def seasonal(self) -> bool:
        return any(member.season for member in self.members)

    def predict(self, x: np.ndarray, time: Timeline | Step | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The expected values, and how far the members stand from them."""
        if time is None or not self.dynamic:
            summary = in_blocks(lambda rows: self._summary(self._steady(rows)), x)
        elif isinstance(time, Step):
            summary = self._summary(self._step(x, time))
        else:
            summary = np.concatenate([self._summary(each) for each in self._through_time(x, time)])
        return summary[:, 0], summary[:, 1]

    def each(self, x: np.ndarray, timeline: Timeline | None = None) -> np.ndarray:
        """(members, rows, targets)."""
        if timeline is None:
            return self._steady(x)
        return np.concatenate(list(self._through_time(x, timeline)), axis=1)

    def one_step(self, x: np.ndarray, y: np.ndarray, timeline: Timeline) -> np.ndarray:
        """One step ahead, from the measured `y`. NaN throughout unless every member is autoregressive."""
        each = []
        for member in self.members:
            if (predicted := member.one_step(x, y, timeline)) is None:
                return np.full(y.shape, np.nan)
            each.append(predicted)
        return self.average(np.array(each))

    def _through_time(self, x: np.ndarray, time: Timeline) -> Iterator[np.ndarray]:
        """(members, rows, targets) for one block after another, so that no member's whole run is held."""
        dynamic = {place: member for place, member in enumerate(self.members) if member.dynamic}
        unlike = {member.preparation: member for member in dynamic.values()}
        features = {key: member.features(x, time) for key, member in unlike.items()}
        runs = {place: member.blocks(features[member.preparation], time) for place, member in dynamic.items()}
        for rows in slices(len(x)):
            each = self._steady(x[rows], static_only=True)
            for place, run in runs.items():
                each[place] = next(run)
            yield each

    def _step(self, x: np.ndarray, step: Step) -> np.ndarray:
        each, features = self._steady(x, static_only=True), {}
        for places, member, stack in self._stepping:
            if member.preparation not in features:
                features[member.preparation] = member.features(x, step)
            each[places] = member.step(features[member.preparation], step, stack)
        return each

    def _steady(self, x: np.ndarray, static_only: bool = False) -> np.ndarray:
        each, encoded = np.empty((len(self.members), x.shape[0], self.weights.shape[1]), like=x), {}
        for places, member in self._groups:
            if not (static_only and member.dynamic):
                if (key := member.encoder.fingerprint) not in encoded:
                    encoded[key] = member.encoder(x)
                each[places] = member.steady(encoded[key])
        return each

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray | int, Member]]:
        """The members with their places. Networks that differ only in their weights act as one member."""
        return [self._group(places) for places in self._alike(lambda _: None)]

    @cached_property
    def _stepping(self) -> list[tuple[np.ndarray | int, Member, SteppingCores | None]]:
        """The same for the dynamic members, of which recurrent ones are stacked too."""
        groups: list[tuple[np.ndarray | int, Member, SteppingCores | None]] = []
        for places in self._alike(lambda member: member.recurrent and (type(member.core), member.recurrent.shape)):
            if core := (first := self.members[places[0]]).recurrent:
                groups.append((np.array(places), first, core.stacked([self.members[i].core for i in places])))
            elif first.dynamic:
                groups.append((*self._group(places), None))
        return groups

    def _alike(self, shape_of: Callable[[Member], Any]) -> list[list[int]]:
        alike: dict[Any, list[int]] = {}
        for place, member in enumerate(self.members):
            core = member.core
            shape = (core.sizes, core.activation) if isinstance(core, Network) else shape_of(member) or place
            rest = fingerprint([member.target_scale, member.history, member.seen])
            alike.setdefault((shape, member.preparation, rest), []).append(place)
        return list(alike.values())

    def _group(self, places: list[int]) -> tuple[np.ndarray | int, Member]:
        first = self.members[places[0]]
        if len(places) == 1:
            return places[0], first
        return np.array(places), replace(first, core=Stack([cast(Network, self.members[i].core) for i in places]))

    def _summary(self, each: np.ndarray) -> np.ndarray:
        average = self.average if possibly(np.isnan(each)) else self._weighted
        mean = average(each)
        if self.outlier_scale is not None:  # a Cauchy M-estimate, so that one wild member cannot drag the rest
            for _ in range(_REWEIGHTINGS):
                weight = 1 / (1 + ((each - mean) / self.outlier_scale) ** 2)
                mean = average(each * weight) / average(weight)
        return np.stack([mean, np.sqrt(average((each - mean) ** 2))], axis=1)

    def average(self, each: np.ndarray) -> np.ndarray:
        """Of (members, rows, targets). Members that give NaN are passed over, unless they hold much of the weight."""
        if not possibly(missing := np.isnan(each)):
            return self._weighted(each)
        weight = self._weighted(~missing)
        return self._weighted(np.nan_to_num(each)) / np.where(weight > _LEAST_WEIGHT, weight, np.nan)

    def _weighted(self, each: np.ndarray) -> np.ndarray:
        return np.einsum("mt,mrt->rt", self.weights, each)
