"""A study's question, put for the plant as it is now. The responses are fitted once, and serve for many polls."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.decision.problem.posing import question_of
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.effects.catching_up import with_record
from setpoint.effects.doubts import stale_findings
from setpoint.effects.from_moves import carried_on
from setpoint.effects.plant import PlantModel
from setpoint.effects.question import Question
from setpoint.effects.scaling import without_faults
from setpoint.effects.variability import Variability
from setpoint.following.advice_rows import SeenRows
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.retraining.belief import Belief, believed
from setpoint.retraining.change_points import WINDOWS
from setpoint.study.optimize import Optimize, Value
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs, with_gains

_POPULATION, _GENERATIONS = 60, 30  # at most; the search starts from real settings, and only its best point is wanted
_GROWTH = 0.25  # of the rows that were fitted: so many new ones call for a new fit
_PROBES = 12  # real rows


@dataclass(frozen=True)
class FittedQuestion:
    study: Study
    predictor: Predictor  # the stream's
    problem: Problem  # as the study puts it, but for its moves
    inputs: tuple[str, ...]  # those that matter to the advice
    rows: int  # how many the stream had seen

    @classmethod
    def of(cls, study: Study, seen: SeenRows, rows: int) -> "FittedQuestion":
        section, predictor = study.optimize, seen.predictor
        assert section
        if predictor.record and predictor.record.is_log and section.trust == "data":
            record = _belief(study, seen, predictor.columns.sources).predictor.record
            assert record
            # Without the soft sensor's errors, the advice rests on the responses, which follow the disturbance.
            predictor = with_record(predictor, replace(record, share=1.0))
        predictor = with_gains(predictor, declared_signs(study.model.gains, predictor.columns, predictor.targets))
        decisions = {name: each.model_copy(update={"move": None}) for name, each in section.decisions.items()}
        problem = Problem.of(
            section.model_copy(update={"decisions": decisions, "current": None}), predictor, study.seed
        )
        return cls(study, seen.predictor, problem, _inputs_that_matter(problem), rows)

    def serves(self, predictor: Predictor, rows: int) -> bool:
        plant = self.problem.plant
        is_outgrown = (
            plant.horizon and not 0 <= rows - self.rows < _GROWTH * len(plant.record.raw) * plant.record.stride
        )
        return predictor is self.predictor and not is_outgrown

    @property
    def answers_within(self) -> tuple[int, int]:
        """In the record's rows: when a move that is advised now begins to act, and when it has settled."""
        plant, used = self.problem.plant, self.problem.spec.targets_used()
        effects = [own for name, own in zip(plant.targets, plant.effects, strict=False) if name in used]
        paths = [each for own in effects for each in own.decisions.values() if each.has_path]
        first = min((each.dead_time or 0 for each in paths), default=0)
        return first + 1, max((each.settling_time or 0 for each in paths), default=0) + 1

    def for_now(self, seen: SeenRows, present: dict[str, Value]) -> Problem:
        """Conditions that the study sets, and others that matter, take their `present` values, as does `current`."""
        fitted, plant = self.problem, self.problem.plant
        spec = OptimizationSpec(self._section(present), plant.columns, plant.targets, plant.sample)
        if not plant.horizon:
            refusal = "" if plant.variability else fitted.refusal
            return Problem.put_to(self._of_a_table(spec), spec, fitted.seed, fitted.support, refusal)
        belief = _belief(self.study, seen, self.inputs)
        assert belief.predictor.record
        plant = self._of_a_log(spec, self._narrowed(belief.predictor.record))
        stale = () if belief.changes else stale_findings(plant, self._question(spec, plant.record))
        lasting = (finding for finding in plant.findings if finding.code != "old_picture")
        plant = replace(plant, findings=(*belief.findings, *stale, *lasting))
        return belief.guarded(Problem.put_to(plant, spec, fitted.seed, fitted.support))

    def _section(self, present: dict[str, Value]) -> Optimize:
        spec, names = self.problem.spec, self.problem.spec.columns.sources
        assert self.study.optimize
        section, decisions = spec.section, [variable.name for variable in spec.variables]
        scenario = {name: present.get(name, value) for name, value in spec.scenarios[0].given.items()}
        conditions = {*self.inputs, *(names[column] for column in spec.fixed)} - {*decisions, *scenario}
        return section.model_copy(
            update={
                "decisions": {name: self.study.optimize.decisions[name] for name in section.decisions},
                "current": {name: present[name] for name in decisions},
                "scenarios": (scenario,),
                "fixed": {name: value for name, value in present.items() if name in conditions},
                "population": min(section.population, _POPULATION),
                "generations": min(section.generations, _GENERATIONS),
            }
        )

    def _narrowed(self, record: Record) -> Record:
        """In the columns of the model for advice, which has no consequences among its inputs."""
        plant, columns = self.problem.plant, self.predictor.columns
        promoted = [columns.sources.index(name) for name in plant.targets[len(self.predictor.targets) :]]
        raw = without_faults(record.raw, columns.text_sources)
        kept = [columns.sources.index(name) for name in plant.columns.sources]
        return replace(record, raw=raw[:, kept], y=np.hstack([record.y, record.raw[:, promoted]]))

    def _question(self, spec: OptimizationSpec, record: Record) -> Question:
        return question_of(spec, replace(self.predictor, gains=()), record)  # the declared signs are in the fit

    def _of_a_log(self, spec: OptimizationSpec, record: Record) -> PlantModel:
        question, (first, last) = self._question(spec, record), self.answers_within
        question = replace(question, answers_within=(first, max(last, question.horizon or 0)))
        plant = carried_on(self.problem.plant, record, question)
        if (is_early := _too_early_to_believe(plant, question)).any():
            plant = carried_on(plant, replace(record, y=np.where(is_early, np.nan, record.y)), question)
        return plant

    def _of_a_table(self, spec: OptimizationSpec) -> PlantModel:
        if not (plant := self.problem.plant).variability:
            return plant
        table, errors = replace(plant.record, is_log=False), plant.variability.errors
        variability = Variability.of(
            plant.surface, table, plant.columns, self._question(spec, table), errors, plant.rmse
        )
        return replace(plant, variability=variability)


def _belief(study: Study, seen: SeenRows, needed: Iterable[str]) -> Belief:
    present = replace(seen.predictor, record=seen.record(needed))
    return believed(seen.predictor, present, study.optimize, study.retrain.accept)


def _too_early_to_believe(plant: PlantModel, question: Question) -> np.ndarray:
    """A mask of the readings since a jump away from a limit, while they are too few for `believed` to judge."""
    is_early = np.zeros(plant.record.y.shape, bool)
    for name, sides in question.limited.items():
        own = plant.effects[target := plant.targets.index(name)]
        rows = np.flatnonzero(np.isfinite(own.residual))[-2 * WINDOWS[0] :]
        for jump in np.intersect1d(own.jumps, rows[-WINDOWS[0] :]):
            size = np.median(own.residual[rows[rows >= jump]]) - np.median(own.residual[rows[rows < jump]])
            is_early[jump:, target] |= (sides & [size > 0, size < 0]).any()
    return is_early


def _inputs_that_matter(problem: Problem) -> tuple[str, ...]:
    """The decisions, those that a formula names, and those whose usual range shows in a target that is used."""
    spec, plant, raw = problem.spec, problem.plant, problem.plant.sample.raw
    matters = np.isin(np.arange(raw.shape[1]), spec.inputs_used())
    matters[spec.inputs_used([spec.section.where] if spec.section.where else [])] = True
    probes = np.where(np.isnan(raw), spec.scenarios[0].row, raw)[evenly(len(raw), _PROBES)]
    for column in np.flatnonzero(~matters & np.isfinite(raw).any(axis=0)):
        known = raw[np.isfinite(raw[:, column]), column]
        values = np.unique(known) if spec.columns.text_sources[column] else np.quantile(known, [0.01, 0.5, 0.99])
        rows = np.repeat(probes, len(values), axis=0)
        rows[:, column] = np.tile(values, len(probes))
        for target in (plant.targets.index(name) for name in spec.targets_used()):
            swing = np.ptp(plant.surface.mean(rows, target).reshape(len(probes), -1), axis=1).mean()
            matters[column] |= not swing < thresholds.INPUT_MATTERS * plant.rmse[target]
    for table in (table for table in spec.tables if set(table.columns) & set(spec.decision_columns)):
        matters[list(table.columns)] = False  # they follow the decision
    matters[spec.decision_columns] = True
    return tuple(name for name, is_needed in zip(spec.columns.sources, matters, strict=True) if is_needed)
