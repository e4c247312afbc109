"""Train without the test rows, score those once, and refit on all rows."""

from setpoint.common.errors import Finding
from setpoint.data.assembly import reading_options
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.training_record import TrainingRecord
from setpoint.tasks.prepare import Prepared
from setpoint.tasks.stage import Run, stage
from setpoint.tracking.flavour import describe_for_mlflow
from setpoint.training import ensemble
from setpoint.training.declared_gains import gain_findings
from setpoint.training.delivery import Delivered, refit_on_all_rows
from setpoint.training.evaluation import Assessment, assess
from setpoint.training.search.study_search import Searched


@stage
def train(run: Run, prepared: Prepared, searched: Searched) -> list[Predictor]:
    parts = zip(prepared.plan.tests, searched.for_tests, strict=True)
    return [ensemble.train(prepared.training_data, selection, part.seen, run.map)[0] for part, selection in parts]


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


@stage
def refit(run: Run, prepared: Prepared, searched: Searched, assessment: Assessment) -> Delivered:
    places, reading = prepared.cleaning.places, reading_options(prepared.loaded.data, prepared.loaded.table)
    delivered = refit_on_all_rows(prepared.training_data, searched.final, assessment, places, reading, run.map)
    predictor, folder = delivered.predictor, run.draft / "model"
    run.findings.extend(gain_findings(predictor))
    predictor.save(folder)
    TrainingRecord.of(prepared.loaded, predictor).save(folder)
    describe_for_mlflow(predictor, folder, run.tracker.run_id)
    return delivered
