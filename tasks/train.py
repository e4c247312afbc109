"""Score the test rows, once."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.common.errors import Finding
from setpoint.data.assembly import reading_options
from setpoint.predictor.domain import Sample
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.training_record import TrainingRecord
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.search import Searched
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.flavour import describe_for_mlflow
from setpoint.training import ensemble
from setpoint.training.declared_gains import gain_findings
from setpoint.training.evaluation import Assessment, assess
from setpoint.training.fitting import Fitted


@dataclass(frozen=True)
class Delivered:
    predictor: Predictor
    members: list[Fitted]


@stage
def train(run: Run, prepared: Prepared, searched: Searched) -> list[Predictor]:
    parts = zip(prepared.plan.tests, searched.for_tests, strict=True)
    return [ensemble.train(prepared.training_data, selection, part.seen, run.map)[0] for part, selection in parts]


@stage
def refit(run: Run, prepared: Prepared, searched: Searched, assessment: Assessment) -> Delivered:
    dataset = prepared.training_data.dataset
    everything = np.ones(len(dataset.y), bool)
    predictor, members = ensemble.train(prepared.training_data, searched.final, everything, run.map, assessment.free)
    reading = reading_options(prepared.loaded.data, prepared.loaded.table)
    places = prepared.cleaning.places.iloc[Sample.choose(dataset.raw, np.isfinite(dataset.y))]
    numbers, files = pd.factorize(places["file"])
    sample = replace(predictor.sample, files=tuple(map(str, files)), places=np.column_stack([numbers, places["row"]]))
    predictor = replace(predictor, sample=sample, reading=reading, no_skill=assessment.no_skill)
    run.findings.extend(gain_findings(predictor))
    predictor.save(run.draft / "model")
    TrainingRecord.of(prepared.loaded, predictor).save(run.draft / "model")
    describe_for_mlflow(predictor, run.draft / "model", run.tracker.run_id)
    return Delivered(predictor, members)


@stage
def test(run: Run, prepared: Prepared, predictors: list[Predictor]) -> Assessment:
    assessment = assess(prepared.training_data, prepared.plan, predictors, run.map)
    for target, why in assessment.no_skill.items():
        run.findings.append(Finding("weak_model", f"'{target}' is predicted no better than by chance: {why}."))
    metrics: dict[str, float] = {}
    for target, scores in assessment.metrics.items():
        key = run.tracker.key(target)
        metrics |= {f"test.{name}.{key}": value for name, value in scores.items()}
        metrics |= {f"baseline.{name}.rmse.{key}": value for name, value in assessment.baselines[target].items()}
    run.tracker.log(metrics)
    return assessment
