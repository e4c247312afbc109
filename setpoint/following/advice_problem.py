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
from setpoint.study.optimize import Decision, Optimize, Value
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs, with_gains

_POPULATION, _GENERATIONS = 100, 60  # at most; the search starts from real settings, and only its best point is wanted
_GROWTH = 0.25  # of the rows that were fitted: so many new ones call for a new fit
_METER_ERRORS, _MOST_SLACK = 4, 0.4  # standard deviations; of a largest move, so that the rest exceeds it
_READINGS_FOR_GAINS = 24  # since a sudden change; until then it is followed like any jump of the disturbance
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
        section = section.model_copy(update={"decisions": decisions, "current": None})
        problem = Problem.of(section, predictor, study.seed)
        return cls(study, seen.predictor, problem, _inputs_that_matter(problem), rows)

    def serves(self, predictor: Predictor, rows: int) -> bool:
        record = self.problem.plant.record
        is_outgrown = record.is_log and not 0 <= rows - self.rows < _GROWTH * len(record.raw) * record.stride
        return predictor is self.predictor and not is_outgrown

    @property
    def answers_within(self) -> tuple[int, int]:
        """In the record's rows: when a move that is advised now begins to act, and when it has settled."""
        plant, used = self.problem.plant, self.problem.spec.targets_used()
        effects = [own for name, own in zip(plant.targets, plant.effects, strict=False) if name in used]
        paths = [each for own in effects for each in own.decisions.values() if each.has_path]
        first = min((each.dead_time or 0 for each in paths), default=0)
        return first + 1, max((each.settling_time or 0 for each in paths), default=0) + 1

    @property
    def _declared(self) -> dict[str, Decision]:
        """The study's decisions, with their moves, but for those that only follow another."""
        assert self.study.optimize
        return {name: self.study.optimize.decisions[name] for name in self.problem.spec.section.decisions}

    def slack(self, seen: SeenRows) -> np.ndarray:
        """The part of each largest move that new advice leaves unused, lest a noisy meter put it out of reach."""
        slack = []
        for variable, decision in zip(self.problem.spec.variables, self._declared.values(), strict=True):
            is_continuous = not variable.step and variable.options is None and variable.bands is None
            most = _MOST_SLACK * (decision.move or 0) * is_continuous
            slack.append(min(_METER_ERRORS * seen.noise(variable.name), most))
        return np.array(slack)

    def for_now(self, seen: SeenRows, present: dict[str, Value]) -> Problem:
        """Conditions that the study sets, and others that matter, take their `present` values, as does `current`."""
        fitted, plant = self.problem, self.problem.plant
        spec = OptimizationSpec(self._section(present, self.slack(seen)), plant.columns, plant.targets, plant.sample)
        if not plant.horizon:
            refusal = "" if plant.variability else fitted.refusal
            return Problem.put_to(self._of_a_table(spec), spec, fitted.seed, fitted.support, refusal)
        belief = _belief(self.study, seen, self.inputs)
        assert belief.predictor.record
        plant = self._of_a_log(spec, self._narrowed(belief.predictor.record))
        stale = stale_findings(plant, self._question(spec, plant.record))
        lasting = (finding for finding in plant.findings if finding.code != "old_picture")
        plant = replace(plant, findings=(*belief.findings, *stale, *lasting))
        return belief.guarded(Problem.put_to(plant, spec, fitted.seed, fitted.support))

    def _section(self, present: dict[str, Value], slack: np.ndarray) -> Optimize:
        spec, names = self.problem.spec, self.problem.spec.columns.sources
        section, decisions = spec.section, [variable.name for variable in spec.variables]
        scenario = {name: present.get(name, value) for name, value in spec.scenarios[0].given.items()}
        conditions = {*self.inputs, *(names[column] for column in spec.fixed)} - {*decisions, *scenario}
        limited = {
            name: each.model_copy(update={"move": each.move and each.move - own})
            for (name, each), own in zip(self._declared.items(), slack.tolist(), strict=True)
        }
        return section.model_copy(
            update={
                "decisions": limited,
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
        return carried_on(self.problem.plant, record, question)

    def _of_a_table(self, spec: OptimizationSpec) -> PlantModel:
        if not (plant := self.problem.plant).variability:
            return plant
        table, errors = replace(plant.record, is_log=False), plant.variability.errors
        question = self._question(spec, table)
        variability = Variability.of(plant.surface, table, plant.columns, question, errors, plant.rmse)
        return replace(plant, variability=variability)


def _belief(study: Study, seen: SeenRows, needed: Iterable[str]) -> Belief:
    """A sudden change that would relax a limit is not believed until the study accepts it."""
    champion, record = seen.predictor, seen.record(needed)
    assert champion.record
    # The new rows are counted from the two records' ends, and long gaps have been cut from between those.
    end = record.end - (len(record.y) - len(champion.record.y)) * record.step
    champion = replace(champion, record=replace(champion.record, end=end))
    belief = believed(champion, present := replace(champion, record=record), study.optimize, study.retrain.accept)
    # A few readings show a new level, but not new gains, and the doubt about those would call for a far too large move.
    is_young = [not change.is_doubted and change.readings < _READINGS_FOR_GAINS for change in belief.changes]
    return Belief(present, belief.findings) if is_young and all(is_young) else belief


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
