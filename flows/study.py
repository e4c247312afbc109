"""The pipeline: read, validate, clean and split, search, train, test, effects, optimise, rank, report."""

from pathlib import Path

from prefect import flow

from setpoint.flows.optimize import decide
from setpoint.flows.request import FlowRequest
from setpoint.flows.running import FLOW_OPTIONS, resumable, started, store_retries
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.belief import Belief
from setpoint.tasks.prepare import Prepared, clean_and_split, validate
from setpoint.tasks.promote import register
from setpoint.tasks.read import read, record_inputs
from setpoint.tasks.report import Modelled, report
from setpoint.tasks.search import record_search, search
from setpoint.tasks.stage import Run
from setpoint.tasks.train import refit, test, train
from setpoint.tracking.faults import explained
from setpoint.training.search.study_search import Searched


@flow(name="setpoint-run", **FLOW_OPTIONS)
@explained()
@store_retries()
def run_study(request: FlowRequest) -> Path:
    loaded = read(request.study, request.loaded)
    with started(request, "run", loaded.captions) as run:
        record_inputs(run, loaded)
        validate(run, loaded)
        with resumable(run, loaded) as run:
            prepared = clean_and_split(run, loaded)
            modelled = finish_model(run, prepared, *begin_model(run, prepared))
            folder = report(run, modelled, decide(run, Belief(modelled.delivered.predictor)), request.out)
            register(run, loaded, modelled.assessment)
    return folder


def begin_model(run: Run, prepared: Prepared) -> tuple[Searched, list[Predictor]]:
    """All that is done without the test rows."""
    searched = search(run, prepared)
    return searched, train(run, prepared, searched)


def finish_model(run: Run, prepared: Prepared, searched: Searched, predictors: list[Predictor]) -> Modelled:
    record_search(run, prepared.training_data.dataset.targets, searched)
    assessment = test(run, prepared, predictors)
    return Modelled(prepared, searched, assessment, refit(run, prepared, searched, assessment))
