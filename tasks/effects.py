"""Estimate what each move does, for the plant as it is now, and track how well held-out moves were foretold."""

from setpoint.common.errors import InputError
from setpoint.decision.problem.problem import Problem
from setpoint.effects.catching_up import caught_up, is_of_a_log, old_picture
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import load_table
from setpoint.retraining.belief import Belief, believed
from setpoint.study.optimize import Optimize
from setpoint.tasks.stage import Run, stage
from setpoint.training.declared_gains import declared_signs, gain_findings, with_gains


@stage
def catch_up(run: Run, predictor: Predictor) -> Belief:
    """For a saved model of a log: the study's table as it is now, or else a warning of how old the picture is."""
    if not is_of_a_log(predictor) or (run.study.optimize and run.study.optimize.trust == "box"):
        return Belief(predictor)
    why = "Give the study its table, under `data`, for advice that is current."
    if run.study.data:
        try:
            loaded = load_table(run.study)
            if (present := caught_up(predictor, loaded.inspection, loaded.roles)) is not predictor:
                run.findings.extend(loaded.inspection.findings)
            belief = believed(predictor, present, run.study.optimize, run.study.retrain.accept)
            run.findings.extend(belief.findings)
            return belief
        except InputError as error:
            why = f"The study's table was not used. {error}"
    run.findings.append(old_picture(predictor, why))
    return Belief(predictor)


@stage
def effects(run: Run, section: Optimize, predictor: Predictor) -> Problem:
    # With `optimize`, the study may declare other gains than the saved model was trained with.
    predictor = with_gains(predictor, declared_signs(run.study.model.gains, predictor.columns, predictor.targets))
    run.findings.extend(gain_findings(predictor))
    problem = Problem.of(section, predictor, run.study.seed, run.map)
    plant, metrics = problem.plant, dict[str, float]()
    for target, own in zip(plant.targets, plant.effects, strict=False):
        key = run.tracker.key(target)
        metrics |= {f"effects.held_out_{name}.{key}": value for name, value in vars(own.held_out).items()}
    if plant.horizon:
        metrics["effects.horizon"] = plant.horizon * plant.record.stride
    run.tracker.log(metrics)
    return problem
