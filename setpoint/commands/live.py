"""`setpoint live`: follow the study's source with its champion."""

import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from setpoint.common import interrupts
from setpoint.common.errors import InputError
from setpoint.common.wording import count, duration
from setpoint.data.source_errors import SourceDownError
from setpoint.following.advice_now import AdviceNow
from setpoint.following.champion import champion_of
from setpoint.following.control_room import ControlRoom
from setpoint.following.folder import only_one_in
from setpoint.following.follower import Follower
from setpoint.results.result import shortest
from setpoint.retraining.current import Current
from setpoint.retraining.identity import identified
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.study.section import seconds
from setpoint.tracking.faults import explained

_LONGEST_WAIT = 0.5  # seconds; on Windows, Ctrl-C does not end a wait
_say = partial(print, flush=True)


@dataclass(frozen=True)
class LiveResult:
    folder: Path
    new_rows: int  # that this call has logged
    model: str
    advice: AdviceNow | None
    stale: bool


@explained()
def live(
    study: str | Path | Study,
    *,
    once: bool = False,
    every: str | float = "1min",
    port: int | None = None,
    overrides: Sequence[str] = (),
    stop: threading.Event | None = None,
) -> LiveResult:
    """Predict and advise for each new row, until interrupted or until `stop` is set. `once` catches up and ends.

    `every` is the time from poll to poll, such as "10s", or a number of seconds.
    """
    pause, study = _seconds(every), load_study(study, overrides)
    if study.data is None:
        raise InputError("data: this is required, to say which source to follow.")
    if once and port:
        raise InputError("--port: with --once there is no page. Leave out one of the two.")
    study = identified(study)
    model, folder = champion_of(study.name, None), Current.of(study.name).home / "live"
    with only_one_in(folder), nullcontext() if once else ControlRoom(study.name, port) as room:
        follower = Follower(study, lambda serving: champion_of(study.name, serving or model), folder, pause, _say)
        logged = follower.progress.rows
        if room:
            _say(f"Following {follower.reader.label} every {duration(follower.pause)}, with {model.label}.")
            _say(f"The page is at {room.url} and the log in {shortest(folder)}. Stop with Ctrl-C.")
        _follow(follower, room, stop or threading.Event())
    rows = follower.progress.rows - logged
    stale = " The data are stale." * follower.is_stale
    _say(f"{count(rows, 'new row')} in {shortest(folder / 'log.csv')}, by {follower.model.label}.{stale}")
    return LiveResult(folder, rows, follower.model.label, follower.advice, follower.is_stale)


def _follow(follower: Follower, room: ControlRoom | None, stop: threading.Event) -> None:
    """Without a `room`, only until it has caught up."""
    due, has_begun = time.monotonic(), follower.progress.rows > 0
    while not stop.is_set():
        error = follower.poll()
        # Before the first row, it is more likely a mistake in the study than a fault that will pass.
        if error and (not room or not (has_begun or isinstance(error, SourceDownError))):
            raise error
        has_begun = True
        interrupts.check()
        if room:
            room.show(follower.view())
        if follower.is_behind:
            continue
        if not room:
            if follower.folder.locked:
                raise follower.folder.locked
            return
        due = max(due + follower.pause, time.monotonic())
        while (left := due - time.monotonic()) > 0 and not stop.wait(min(left, _LONGEST_WAIT)):
            interrupts.check()


def _seconds(every: str | float) -> float:
    try:
        return seconds(every if isinstance(every, str) else f"{every:f}s")
    except ValueError as error:
        raise InputError(f"--every: {error}.") from None
