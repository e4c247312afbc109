"""The flow that a deployment runs. Its parameters are plain JSON, so study and table are read anew each time."""

import os
import threading
from contextlib import suppress
from datetime import datetime

import psutil
from prefect import flow
from prefect.artifacts import create_markdown_artifact

from setpoint.common.credentials import mask_logs, masked
from setpoint.common.errors import InputError
from setpoint.tracking.faults import explained

SCHEDULE_PID = "SETPOINT_SCHEDULE_PID"

mask_logs()  # before the flow starts, because Prefect sends its log to its server


@flow(name="setpoint-schedule", persist_result=False)
@explained()
def scheduled_retrain(study: str, overrides: list[str] | None = None, cluster: str | None = None) -> None:
    """Retrain a study. The store and the results are those of the working folder."""
    if pid := os.environ.get(SCHEDULE_PID):
        threading.Thread(target=_end_with, args=(int(pid),), daemon=True).start()
    # Imported here, so that the process that only waits for the next run stays small.
    from setpoint.flows.request import FlowRequest
    from setpoint.flows.retrain import retrain_study
    from setpoint.results.result import Result
    from setpoint.retraining.identity import identified
    from setpoint.retraining.outcome import outcome_lines, outcome_markdown
    from setpoint.study.loading import load_study

    try:
        request = FlowRequest(identified(load_study(study, overrides or ())), None, None, cluster=cluster)
        result = Result(retrain_study(request))
    except Exception as error:
        reason = masked(str(error) if isinstance(error, InputError | OSError) else repr(error)).splitlines()
        _report(["The run failed:", *reason], "\n    ".join(["## The run failed\n", *reason]))  # indented, it is text
        raise
    _report(list(outcome_lines(result)), outcome_markdown(result))


def _end_with(pid: int) -> None:
    """If the schedule is killed, its run would go on calling a server that is gone, and hold the study's lock."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).wait()
    os._exit(1)


def _report(lines: list[str], markdown: str) -> None:
    create_markdown_artifact(markdown, key="setpoint-outcome")
    print(f"\n{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}", *lines, sep="\n", flush=True)
