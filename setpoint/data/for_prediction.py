"""Reading rows for a trained model, and giving each of them its prediction. `predict` and `live` share this."""

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.timeline import to_seconds
from setpoint.data.assembly import DIALECT, Assembly
from setpoint.data.reading.options import ExpectedColumns
from setpoint.predictor.predictor import Predictor
from setpoint.study.captions import captions_of, matched_captions
from setpoint.study.schema import Study


def expected_columns(predictor: Predictor, joins: bool) -> ExpectedColumns:
    levels, in_time = predictor.columns.levels, predictor.needs_history
    used = [*predictor.columns.sources, *(predictor.targets[update.target] for update in predictor.bias_updates)]
    numeric, dialect = [name for name in used if name not in levels], predictor.reading.get(DIALECT, {})
    read = list(dict.fromkeys([*used, *predictor.targets]))  # measurements are shown, even where they are not used
    return ExpectedColumns(predictor.targets, used, numeric, list(levels), read, dialect, needs_time=in_time or joins)


def captions_with_model(study: Study, predictor: Predictor) -> Captions:
    """Without `data`, those that the model was trained with. Not of its objectives: their formulas may be others."""
    columns = list(dict.fromkeys([*predictor.columns.sources, *predictor.columns.derived, *predictor.targets]))
    return captions_of(study, columns) if study.data else matched_captions(predictor.reading, columns)


def table_positions(assembly: Assembly) -> np.ndarray:
    """For each row that was read, the table's row that holds it. Beyond the end for one that is in none."""
    read = assembly.as_read.frame
    if not (time := assembly.condensed_by):
        return np.arange(len(read))
    return np.searchsorted(to_seconds(assembly.table.frame[time]), to_seconds(read[time]) - 1e-4)


def at_positions(predictions: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    """A position that no prediction has gives a row without one."""
    predictions = predictions.reset_index(drop=True).reindex(positions).reset_index(drop=True)
    quality = predictions.iloc[:, list(predictions).index("in_domain") + 1].fillna("input_fault")
    return predictions.assign(in_domain=predictions["in_domain"].eq(True), **{str(quality.name): quality})
