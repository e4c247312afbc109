"""An optimisation put to a model: what all its scenarios share."""

from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.common.jobs import LocalCores, Map
from setpoint.decision.problem.held import HeldDecision, held_decisions
from setpoint.decision.problem.posing import question_of, without_consequences
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.decision.problem.support import SupportedRegion
from setpoint.effects.catching_up import is_of_a_log
from setpoint.effects.doubts import step_test
from setpoint.effects.estimation import as_the_sensor_has_it, model_for_advice
from setpoint.effects.plant import PlantModel
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.study.optimize import Optimize
from setpoint.study.unused import only_for_suggest

_EXTRAPOLATION = (
    "With `trust: box`, the points are extrapolation: they may lie where there are no data, and they allow nothing "
    "for the model's error, for drift or for feedback. Try them before you rely on them."
)
_NO_RECORD = (
    "This model was saved without the record of its log, so it cannot tell what moves did from what went together. "
    "Run the study again, or give `optimize` a study with its table."
)


@dataclass(frozen=True)
class Problem:
    spec: OptimizationSpec
    plant: PlantModel
    seed: int
    support: SupportedRegion
    held: list[HeldDecision]
    findings: tuple[Finding, ...]
    refusal: str  # why there can be no advice in any scenario
    captions: Captions = field(default_factory=Captions)  # for the sentences that explain the advice

    @classmethod
    def of(cls, section: Optimize, predictor: Predictor, seed: int, run: Map | None = None) -> "Problem":
        sample, refusal = predictor.sample, ""
        spec = OptimizationSpec(section, predictor.columns, predictor.targets, sample)
        record = predictor.record or Record(sample.raw, sample.y, np.zeros(len(sample.y), int), is_log=False)
        if spec.is_cautious and not predictor.record and is_of_a_log(predictor):
            record, refusal = (
                replace(record, is_log=True, step=predictor.clock.step if predictor.clock else 0),
                _NO_RECORD,
            )
        question = question_of(spec, predictor, record)
        if spec.is_cautious and not refusal:
            plant = model_for_advice(predictor, record, question, run or LocalCores())
        else:
            plant = as_the_sensor_has_it(predictor, record, question)
        if plant.consequences or plant.record.share < 1:
            spec = OptimizationSpec(without_consequences(spec, plant), plant.columns, plant.targets, plant.sample)
        return cls.put_to(plant, spec, seed, SupportedRegion.of(spec, plant), refusal)

    @classmethod
    def put_to(
        cls, plant: PlantModel, spec: OptimizationSpec, seed: int, support: SupportedRegion, refusal: str = ""
    ) -> "Problem":
        """For a plant whose effects have been estimated."""
        held = held_decisions(spec, plant) if spec.is_cautious else []
        notes = [f"'{each.variable.name}' is held: {each.reason}." for each in held]
        findings = [*plant.findings, *(Finding("decision_held", note) for note in notes)]
        findings += [Finding("extrapolation", _EXTRAPOLATION)] * (not spec.is_cautious)
        findings += only_for_suggest(spec.section)
        unskilled = [name for name in spec.targets_used() if name in plant.no_skill]
        reasons = [f"'{name}' is predicted no better than by chance: {plant.no_skill[name]}." for name in unskilled]
        if len(held) == len(spec.variables):
            reasons += ["No decision is left.", *notes, step_test(plant, spec.decision_columns)]
        return cls(spec, plant, seed, support, held, tuple(findings), refusal or " ".join(reasons))

    def with_margins(self, share: float) -> "Problem":
        """With this share of the margin on every limit."""
        spec = copy(self.spec)
        spec.margin_share = share
        return replace(self, spec=spec)

    def search_bounds(self) -> np.ndarray:
        """(2, decisions): the declared bounds, cut to where the plant has stayed, unless `trust` is `box`."""
        low, high = self.spec.bounds
        if self.spec.is_cautious:
            least, most = self.plant.seen[:, self.spec.decision_columns]
            for place, variable in enumerate(self.spec.variables):  # off is 0, whatever the instrument read
                least[place] = min(least[place], variable.nearest_band(least[[place]])[1, 0])
            low, high = np.fmax(low, least), np.fmin(high, most)
        return np.array([low, high])

    def search_spans(self) -> np.ndarray:
        return np.maximum(np.diff(self.search_bounds(), axis=0)[0], 0)
