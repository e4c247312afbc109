"""The model that is delivered: the chosen settings, refitted on all rows once the test is done."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.jobs import Map
from setpoint.predictor.domain import Sample
from setpoint.predictor.predictor import Predictor
from setpoint.training import ensemble
from setpoint.training.data import TrainingData
from setpoint.training.evaluation import Assessment
from setpoint.training.fitting import Fitted
from setpoint.training.search.selection import Selection


@dataclass(frozen=True)
class Delivered:
    predictor: Predictor
    members: list[Fitted]


def refit_on_all_rows(
    training_data: TrainingData,
    selection: Selection,
    assessment: Assessment,
    places: pd.DataFrame,
    reading: dict[str, Any],
    run: Map,
) -> Delivered:
    """The model keeps the file and row (`places`) of its sample's rows, and how to read a new table (`reading`)."""
    dataset = training_data.dataset
    predictor, members = ensemble.train(
        training_data, selection, np.ones(len(dataset.y), bool), run, assessment.free_run
    )
    sample = predictor.sample.found_at(places.iloc[Sample.choose(dataset.raw, np.isfinite(dataset.y))])
    return Delivered(replace(predictor, sample=sample, reading=reading, no_skill=assessment.no_skill), members)
