"""What a caller hands to a flow."""

from pathlib import Path

import pandas as pd

from setpoint.data.source_errors import SourceDownError
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable, load_table
from setpoint.study.schema import Study


class FlowRequest:
    """Prefect sends a flow's parameters to its server. It cannot see into slots, so the table stays here."""

    __slots__ = ("cluster", "loaded", "out", "predictor", "study", "workers")

    def __init__(
        self,
        study: Study,
        out: Path | None,
        workers: int | None,
        loaded: LoadedTable | None = None,
        predictor: Predictor | None = None,
        cluster: str | None = None,
    ) -> None:
        self.cluster = cluster
        self.study, self.out, self.workers, self.loaded, self.predictor = study, out, workers, loaded, predictor


def read_ahead(study: Study, frame: pd.DataFrame | None) -> LoadedTable | None:
    """Before Prefect starts, so that a mistake shows at once. A database that is down is left to the flow's retries."""
    try:
        return load_table(study, frame)
    except SourceDownError:
        if frame is not None:  # the flow would not know of it
            raise
        return None
