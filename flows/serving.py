"""Deploying the scheduled flow, and starting its runs until stopped."""

import asyncio
import hashlib
import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

from filelock import FileLock, Timeout
from prefect import get_client
from prefect._vendor.croniter import croniter
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from setpoint.common import interrupts
from setpoint.common.errors import InputError
from setpoint.common.progress import progress
from setpoint.flows.deployment import SCHEDULE_PID, scheduled_retrain
from setpoint.flows.embedded import TemporaryServer, own_folder

MOST_FIELDS = 5  # some schedulers read a sixth field as seconds before the minute, and Prefect as seconds at the end
_EXAMPLE = 'Give minute, hour, day, month and weekday, such as "0 6 * * *".'
# Runs are Python processes: a `random.py` in the working folder is not to be imported, nor a unit's sign refused.
_FOR_RUNS = {"PYTHONSAFEPATH": "1", "PYTHONIOENCODING": "utf-8"}


def timetable(cron: str, timezone: str | None) -> CronSchedule:
    zone = timezone or get_localzone_name() or "UTC"
    if zone not in available_timezones():
        raise InputError(f"--timezone {zone}: there is no such zone. Write it like Europe/Berlin, or UTC.")
    if (fields := len(cron.split())) > MOST_FIELDS:
        raise InputError(f'--cron "{cron}": this has {fields} fields, and takes no seconds or years. {_EXAMPLE}')
    try:
        times = CronSchedule(cron=cron, timezone=zone)
        next_run(times)  # 30 February is well formed, and never comes
    except ValueError:
        raise InputError(f'--cron "{cron}": this names no time. {_EXAMPLE}') from None
    return times


def next_run(times: CronSchedule) -> datetime:
    return croniter(times.cron, datetime.now(ZoneInfo(times.timezone))).get_next(datetime)


def serve(study_name: str, times: CronSchedule, parameters: dict[str, Any]) -> None:
    name = _deployment_name(study_name)
    os.environ.update(_FOR_RUNS | {SCHEDULE_PID: str(os.getpid())})
    with ExitStack() as stack:
        _claim(name, stack)
        where = _reach_server(stack)
        deployment = scheduled_retrain.to_deployment(
            name,
            schedules=[times],
            parameters=parameters,
            description=f"Retrains in {Path.cwd()} on {platform.node()}.",
            concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy="CANCEL_NEW"),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        # With no limit of its own, the runner offers all missed runs at once, and the server cancels all but one.
        runner = Runner(name, limit=None, prefetch_seconds=0)
        _close_dead_runs(runner.add_deployment(deployment))
        print(f"Deployment {scheduled_retrain.name}/{name} is on {where}")
        print(f"Next run: {next_run(times):%Y-%m-%d %H:%M:%S} ({times.timezone}). Ctrl-C stops it.", flush=True)
        _run_until_stopped(runner)


def _deployment_name(study_name: str) -> str:
    """Studies of one name in two folders have two stores, and must not take over each other's runs."""
    place = hashlib.sha256(repr((study_name, platform.node(), Path.cwd())).encode()).hexdigest()[:6]
    return "-".join([*re.findall(r"\w+", study_name), place])


def _claim(name: str, stack: ExitStack) -> None:
    try:
        stack.enter_context(FileLock(own_folder() / f"{name[-40:]}.lock", timeout=0))
    except Timeout:
        raise InputError("This study is on a schedule already, from this folder. Stop that one first.") from None


def _reach_server(stack: ExitStack) -> str:
    if os.environ.get("PREFECT_API_URL"):
        with get_client(sync_client=True) as client:
            try:
                client.hello().raise_for_status()
            except Exception as error:
                raise ConnectionError(f"No Prefect server answers at PREFECT_API_URL ({error}).") from None
        return "the server that PREFECT_API_URL names."
    if password := get_current_settings().server.api.auth_string:  # our server reads no profile
        os.environ["PREFECT_SERVER_API_AUTH_STRING"] = password.get_secret_value()
    server = TemporaryServer(scheduler=True)
    stack.callback(server.stop)
    with progress("Starting"):
        stack.enter_context(server.in_use())
    return server.url.removesuffix("/api")


def _close_dead_runs(deployment: UUID) -> None:
    """A server that is killed during a run forgets the run's lease but not its slot, and would cancel all others."""
    started = FlowRunFilter(
        deployment_id={"any_": [deployment]}, state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    )
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=started):
            client.set_flow_run_state(run.id, Crashed(message="The schedule was killed."), force=True)
        limit = client.read_deployment(deployment).global_concurrency_limit
        client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _run_until_stopped(runner: Runner) -> None:
    """In a thread, so that Ctrl-C and SIGTERM arrive here, and the runner can end its run and pause the schedule."""
    running = ThreadPoolExecutor(1).submit(copy_context().run, asyncio.run, runner.start())
    try:
        while not wait([running], 0.5).done:
            interrupts.check()
    finally:
        while not wait([running], 0.1).done:
            if runner.started:
                runner.execute_in_background(runner.astop)
    raise ConnectionError(f"The schedule has lost its Prefect server ({running.exception()!r}).")
