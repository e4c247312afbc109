"""The study's question, put to a saved model and the table as it is now."""

from dataclasses import replace

from setpoint.common.errors import Finding, InputError
from setpoint.decision.problem.problem import Problem
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.belief import belief_now
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs, with_gains


def problem_now(study: Study, predictor: Predictor, loaded: LoadedTable) -> tuple[Problem, list[Finding]]:
    """A trial is for a real plant, so `trust: box` does not apply."""
    if study.optimize is None:
        raise InputError("optimize: this is required, with `decisions` and `objectives`.")
    study = study.model_copy(update={"optimize": (section := study.optimize.model_copy(update={"trust": "data"}))})
    belief = belief_now(study, predictor, lambda: loaded)
    predictor = with_gains(belief.predictor, declared_signs(study.model.gains, predictor.columns, predictor.targets))
    problem = belief.guarded(Problem.of(section, predictor, study.seed))
    return replace(problem, captions=loaded.captions), [*belief.findings, *problem.findings]
