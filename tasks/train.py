"""Train ensembles: first without the test rows, to be scored, and then on all rows, to be delivered."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.batch import reading_options
from setpoint.models import ensemble
from setpoint.models.fitting import Fitted
from setpoint.models.testing import Assessment
from setpoint.predictor.declaring import gain_findings
from setpoint.predictor.domain import Sample
from setpoint.predictor.predictor import Predictor
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.search import Searched
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.flavour import describe_for_mlflow
from setpoint.upkeep.ledger import Ledger


@dataclass(frozen=True)
class Delivered:
    predictor: Predictor
    members: list[Fitted]


@stage
def train(run: Run, prepared: Prepared, searched: Searched) -> list[Predictor]:
    parts = zip(prepared.plan.tests, searched.for_tests, strict=True)
    return [ensemble.train(prepared.material, selection, part.seen, run.map)[0] for part, selection in parts]


@stage
def refit(run: Run, prepared: Prepared, searched: Searched, assessment: Assessment) -> Delivered:
    dataset = prepared.material.dataset
    everything = np.ones(len(dataset.y), bool)
    predictor, members = ensemble.train(prepared.material, searched.final, everything, run.map, assessment.free)
    reading = reading_options(prepared.intake.data, prepared.intake.table)
    places = prepared.cleaning.places.iloc[Sample.choose(dataset.raw, np.isfinite(dataset.y))]
    numbers, files = pd.factorize(places["file"])
    sample = replace(predictor.sample, files=tuple(map(str, files)), places=np.column_stack([numbers, places["row"]]))
    predictor = replace(predictor, sample=sample, reading=reading, doubts=assessment.doubts)
    run.findings.extend(gain_findings(predictor))
    predictor.save(run.draft / "model")
    Ledger.of(prepared.intake, predictor).save(run.draft / "model")
    describe_for_mlflow(predictor, run.draft / "model", run.tracker.run_id)
    return Delivered(predictor, members)
