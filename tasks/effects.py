"""Estimate what each move does, for the plant as it is now, and track how well held-out moves were foretold."""

from setpoint.decision.problem.problem import Problem
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import load_table
from setpoint.retraining.belief import Belief, belief_now
from setpoint.study.optimize import Optimize
from setpoint.tasks.stage import Run, stage
from setpoint.training.declared_gains import declared_signs, gain_findings, with_gains


@stage
def catch_up(run: Run, predictor: Predictor) -> Belief:
    belief = belief_now(run.study, predictor, lambda: load_table(run.study))
    run.findings.extend(belief.findings)
    return belief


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
