"""The pipeline from a trained model on: effects, optimise, rank, report. It does without Great Expectations."""

from pathlib import Path

from prefect import flow

from setpoint.data.for_prediction import captions_with_model
from setpoint.flows.request import FlowRequest
from setpoint.flows.running import FLOW_OPTIONS, started, store_retries
from setpoint.retraining.belief import Belief
from setpoint.tasks.artifacts import publish_setpoints
from setpoint.tasks.effects import catch_up, effects
from setpoint.tasks.optimise import optimise, rank
from setpoint.tasks.read import record_study
from setpoint.tasks.report import Decided, report
from setpoint.tasks.stage import Run
from setpoint.tracking.faults import explained


@flow(name="setpoint-optimize", **FLOW_OPTIONS)
@explained()
@store_retries()
def optimize_study(request: FlowRequest) -> Path:
    assert request.predictor
    with started(request, "optimize", captions_with_model(request.study, request.predictor)) as run:
        record_study(run)
        return report(run, None, decide(run, catch_up(run, request.predictor)), request.out)


def decide(run: Run, belief: Belief) -> Decided | None:
    if not run.study.optimize:
        return None
    problem = belief.guarded(effects(run, run.study.optimize, belief.predictor))
    advice = rank(run, problem, optimise(run, problem))
    publish_setpoints(problem.spec, advice)
    return Decided(problem.spec, advice)
