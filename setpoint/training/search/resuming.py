"""Keeping each finished fold on disk until the run is whole, so that a crash costs none of them."""

import json
import shutil
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from setpoint import __version__
from setpoint.common import storage
from setpoint.common.jobs import Map, OnResult
from setpoint.study.schema import Study
from setpoint.training.fitting import Fit, Fitted
from setpoint.training.search.trials import validate

WORTH_KEEPING = 0.05  # seconds
_ABANDONED = 7 * 86_400


@dataclass(frozen=True)
class Resuming:
    inner: Map
    folder: Path

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], label: str, done: OnResult = None
    ) -> list[Any]:
        if function is not validate:
            return self.inner(function, shared, jobs, label, done)
        homes = [self.folder / _name(*job) for job in jobs]
        results = [_kept(home) for home in homes]
        missing = [place for place, result in enumerate(results) if result is None]

        def keep(number: int, result: Any) -> None:
            results[missing[number]] = result
            _keep(result, homes[missing[number]])

        self.inner(function, shared, [jobs[place] for place in missing], label, keep)
        return results


@contextmanager
def resuming(inner: Map, root: Path, study: Study, digest: str) -> Iterator[Resuming]:
    """What was kept is removed once the block ends without an error."""
    for old in root.glob("*"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED:
                shutil.rmtree(old)
    folder = root / storage.fingerprint([__version__, digest, json.dumps(study.substance)]).hex()[:20]
    yield Resuming(inner, folder)
    shutil.rmtree(folder, ignore_errors=True)


def _name(fit: Fit, unseen: Any) -> str:
    return storage.fingerprint([fit.model.model_dump_json(), fit.rows, unseen, fit.number, fit.repeat]).hex()[:20]


def _kept(home: Path) -> tuple[Fitted, Any] | None:
    try:
        return storage.load(home)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        return None


def _keep(result: tuple[Fitted, Any], home: Path) -> None:
    """It may fail, as when a twin run is there first: the work would only have to be done again."""
    if result[0].seconds >= WORTH_KEEPING:
        with suppress(OSError, ValueError):
            home.parent.mkdir(parents=True, exist_ok=True)
            storage.save(result, draft := Path(tempfile.mkdtemp(dir=home.parent)))
            draft.rename(home)
