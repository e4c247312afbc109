"""Retraining on a schedule."""

from collections.abc import Sequence
from pathlib import Path

from setpoint.errors import InputError
from setpoint.flows.embedded import quieten
from setpoint.intake import take_in
from setpoint.study.loading import load_study
from setpoint.study.secrets import refuse_secrets
from setpoint.tracking.faults import explained
from setpoint.upkeep.identity import identified


@explained()
def schedule(
    study: str | Path,
    cron: str,
    *,
    timezone: str | None = None,
    overrides: Sequence[str] = (),
    cluster: str | None = None,
) -> None:
    """Retrain at the times that `cron` names, until interrupted. Store and results are in the working folder."""
    if not isinstance(study, str | Path):
        raise InputError("A schedule needs the path of a study file, which it reads anew for every run.")
    refuse_secrets(cluster, "--cluster")  # Prefect stores a deployment's parameters
    loaded = load_study(study, overrides)
    quieten()
    from setpoint.flows.serving import serve
    from setpoint.flows.timetable import timetable

    times = timetable(cron, timezone)
    take_in(loaded)  # a mistake shows now, and not at the first run
    parameters = {"study": str(Path(study).absolute()), "overrides": list(overrides), "cluster": cluster}
    serve(identified(loaded).name, times, parameters)
