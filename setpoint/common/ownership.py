"""Whether the process behind a run or a draft still lives: it holds a lock, which the system frees when it dies.

A process id would not do. It means nothing in another container, and its start time moves with the clock.
"""

import re
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from setpoint.common.store_location import default_root

_OF_RUN = "setpoint-run-"
_TAG = "setpoint.owner"


@dataclass(frozen=True)
class Owner:
    folder: Path  # it holds the lock and the host's name

    @classmethod
    @contextmanager
    def alive(cls, home: Path, prefix: str = _OF_RUN) -> Iterator["Owner"]:
        """This process, until the block ends. Its folder is made in `home`, and stays until it is removed."""
        (folder := home / f"{prefix}{uuid4().hex[:16]}").mkdir(parents=True)
        with FileLock(folder / "lock"):
            (folder / "host").write_text(socket.gethostname(), encoding="utf-8")  # only now can it be judged
            yield cls(folder)

    @property
    def is_dead(self) -> bool:
        """False whenever there is no way to know, as on another host, whose locks may not reach this one."""
        try:
            if (self.folder / "host").read_text(encoding="utf-8") != socket.gethostname():
                return False
            with FileLock(self.folder / "lock", timeout=0):
                return True
        except OSError:  # the lock is held, or the folder is gone or another user's
            return False

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def tags(self) -> dict[str, str]:
        return {"setpoint.host": socket.gethostname(), _TAG: self.folder.name.removeprefix(_OF_RUN)}

    @classmethod
    def from_tags(cls, tags: dict[str, str]) -> "Owner | None":
        """None if the run's owner has left no trace here."""
        if not re.fullmatch("[0-9a-f]+", token := tags.get(_TAG, "")):
            return None
        folders = (home_of_runs(root) / f"{_OF_RUN}{token}" for root in (default_root(), None))
        return next((cls(folder) for folder in folders if folder.is_dir()), None)


def home_of_runs(root: Path | None) -> Path:
    """In the store if that is a folder, so that whoever shares the one sees the other."""
    return root / "running" if root else Path(tempfile.gettempdir())
