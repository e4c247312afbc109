"""The study's question, put to a saved model and the table as it is now."""

from dataclasses import replace

from setpoint.common.errors import Finding, InputError
from setpoint.common.names import matches
from setpoint.decision.problem.problem import Problem
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.belief import belief_now
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs, with_gains


def problem_now(study: Study, predictor: Predictor, loaded: LoadedTable) -> tuple[Problem, list[Finding]]:
    if study.optimize is None:
        raise InputError("optimize: this is required, with `decisions` and `objectives`.")
    section = _for_a_real_plant(study.optimize, predictor, loaded)
    study = study.model_copy(update={"optimize": section})
    belief = belief_now(study, predictor, lambda: loaded)
    predictor = with_gains(belief.predictor, declared_signs(study.model.gains, predictor.columns, predictor.targets))
    problem = belief.guarded(Problem.of(section, predictor, study.seed))
    return replace(problem, captions=loaded.captions), [*belief.findings, *problem.findings]


def _for_a_real_plant(section: Optimize, predictor: Predictor, loaded: LoadedTable) -> Optimize:
    """Without `trust: box`. The conditions will not stay at their current values for as long as a trial lasts."""
    current = section.current
    if current == "last":
        rows = loaded.inspection.table.frame[loaded.inspection.kept].filter(predictor.columns.sources)
        current = rows.ffill().iloc[-1].dropna().to_dict()
    decided = {name: value for name, value in dict(current or {}).items() if matches(name, section.decisions)}
    return section.model_copy(update={"trust": "data", "current": decided or None})
