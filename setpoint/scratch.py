"""A folder for caches, for a user whose home cannot be written to."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def is_writable(folder: Path) -> bool:
    """Makes the folder, if it can."""
    probe = folder / f".probe-{os.urandom(8).hex()}"  # on Windows, `tempfile` would try other names without end
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


@cache
def scratch_folder() -> Path:
    """Among the temporary files, and this user's alone: a cached kernel is code. It lasts from run to run."""
    user = os.getuid() if hasattr(os, "getuid") else None  # on Windows, each user has temporary files of their own
    folder = Path(tempfile.gettempdir(), "setpoint" if user is None else f"setpoint-{user}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if user is None or (found.st_uid == user and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077):
            return folder
    folder = Path(tempfile.mkdtemp(prefix="setpoint-"))  # someone else has that name
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
