"""Retraining on a schedule."""

from collections.abc import Sequence
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.flows.embedded import quieten
from setpoint.preflight import load_table
from setpoint.retraining.identity import identified
from setpoint.study.loading import load_study, refuse_secrets
from setpoint.tracking.faults import explained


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
    from setpoint.flows.serving import serve, timetable

    times = timetable(cron, timezone)
    load_table(loaded)  # a mistake shows now, and not at the first run
    parameters = {"study": str(Path(study).absolute()), "overrides": list(overrides), "cluster": cluster}
    serve(identified(loaded).name, times, parameters)
