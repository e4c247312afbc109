"""Draft folders, and swapping one's files for earlier results in a way that can be undone after a crash."""

import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from setpoint.common.ownership import Owner

_PREFIX = ".setpoint-"
_PLAN = "swap.json"


def lock() -> FileLock:
    """One lock for all of a user's folders, which keeps lock files out of them. It is only held briefly."""
    name = f"setpoint-{zlib.crc32(os.fsencode(Path.home())):08x}.lock"
    return FileLock(Path(tempfile.gettempdir()) / name, is_singleton=True)  # re-entrant


@contextmanager
def drafting(home: Path) -> Iterator[Path]:
    """An empty draft, inside a hidden folder in `home`. What has not been moved out by the end is removed."""
    discard_dead(home)
    owner = None
    try:
        with Owner.alive(home, _PREFIX) as owner:
            (draft := owner.folder / "draft").mkdir()
            yield draft
    finally:
        if owner:
            _discard(owner)  # once its lock is free: Windows removes no open file


def swap(draft: Path, folder: Path, leaving: list[str], arriving: list[str]) -> None:
    """Move `leaving` out and `arriving` in, in that order. The plan is saved first, for rollback after a crash."""
    scratch = draft.parent
    plan = {"folder": os.path.relpath(folder, scratch), "leaving": leaving, "arriving": arriving}
    (scratch / "plan").write_text(json.dumps(plan), encoding="utf-8")
    (scratch / "plan").rename(scratch / _PLAN)
    _move(leaving, folder, scratch / "earlier")
    _move(arriving, draft, folder)
    (scratch / _PLAN).unlink()


def discard_dead(*homes: Path) -> None:
    """Remove the drafts of processes that have ended, and roll back their unfinished swaps."""
    for owner in [Owner(scratch) for home in homes for scratch in home.glob(f"{_PREFIX}*")]:
        with lock(), suppress(PermissionError):  # another user's
            if owner.is_dead:
                _discard(owner)


def _discard(owner: Owner) -> None:
    with lock():
        if (owner.folder / _PLAN).exists():
            _undo(owner.folder)
        owner.remove()


def _undo(scratch: Path) -> None:
    """Roll back an interrupted swap. It is idempotent, because it may be interrupted too."""
    plan = json.loads((scratch / _PLAN).read_text(encoding="utf-8"))
    folder, draft, earlier = (scratch / plan["folder"]).resolve(), scratch / "draft", scratch / "earlier"
    if folder.is_dir() and any((draft / name).exists() for name in plan["arriving"]):  # else the swap had finished
        _move(_movable(plan["arriving"], folder, draft), folder, draft)
        _move(_movable(reversed(plan["leaving"]), earlier, folder), earlier, folder)
    (scratch / _PLAN).unlink()


def _movable(names: Iterable[str], source: Path, target: Path) -> list[str]:
    return [name for name in names if (source / name).exists() and not (target / name).exists()]


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    """A subfolder that is left empty is removed."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)
        with suppress(OSError):
            for subfolder in Path(name).parents[:-1]:
                (source / subfolder).rmdir()
