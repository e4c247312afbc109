"""What a caller hands to a flow."""

from pathlib import Path

from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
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
