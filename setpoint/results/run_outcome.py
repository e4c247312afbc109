"""From what the stages of `run`, `optimize` or `retrain` returned to the run's summary."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.data.dataset import Cleaning, Dataset
from setpoint.decision.explanation.advice import Advice
from setpoint.predictor.predictor import Predictor
from setpoint.results.caveats import champion_caveats, model_caveats, of_the_sensor_alone, offset_caveats
from setpoint.results.summary import Summary
from setpoint.training.evaluation import Assessment
from setpoint.training.fitting import Fitted
from setpoint.training.search.comparison import Swept
from setpoint.training.search.selection import Selection
from setpoint.training.search.trials import Trial


@dataclass(frozen=True, kw_only=True)
class TrainingOutcome:
    """What the summary and the report tell of a model that this run trained."""

    data_hash: str
    dataset: Dataset
    cleaning: Cleaning
    rows: dict[str, int]
    split: str  # a sentence on how the test rows were chosen
    selection: Selection
    other_trials: list[Trial]  # baselines and comparisons
    sweeps: list[Swept]
    leaderboard: pd.DataFrame
    assessment: Assessment
    predictor: Predictor
    members: list[Fitted]

    @property
    def test_digests(self) -> dict[str, str]:
        """A hash of the measurements that each target was scored on. Models may differ in their inputs."""
        y = self.dataset.y
        scored = np.isfinite(y + self.assessment.estimate.expected)
        return {
            target: hashlib.sha256(y[scored[:, place], place].tobytes()).hexdigest()[:16]
            for place, target in enumerate(self.dataset.targets)
        }


def summarise(
    name: str,
    run_id: str,
    findings: list[Finding],
    training: TrainingOutcome | None,
    advice: Advice | None,
    captions: Captions,
) -> Summary:
    warnings = [*findings, *(model_caveats(training.dataset, training.assessment) if training else ())]
    warnings += offset_caveats(training.dataset, training.assessment, captions) if training else ()
    warnings += champion_caveats(advice.explained) if advice else ()
    if advice and advice.from_moves:
        warnings = [of_the_sensor_alone(each) for each in warnings]
    summary = Summary(name=name, run_id=run_id, metrics={}, warnings=warnings).captioned(captions)
    if training:
        summary = replace(summary, data_hash=training.data_hash, rows=training.rows, split=training.split)
        summary = replace(summary, metrics=training.assessment.metrics, baselines=training.assessment.baselines)
        summary = replace(summary, history=training.predictor.history_needed, test_digests=training.test_digests)
    if advice is None:
        return summary
    scenarios = [{"scenario": each.scenario, "status": each.status} for each in advice.setpoints if each.scenario]
    summary = replace(summary, scenarios=scenarios or None)
    if advice.refusal:
        return replace(summary, status="no_recommendation", refusal=advice.refusal)
    return replace(summary, champions=[each.as_summary() for each in advice.explained])
