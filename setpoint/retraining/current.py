"""`results/NAME/current`: the champion's results at a fixed path, and the lock that guards them."""

import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from setpoint.common.errors import InputError
from setpoint.results import drafts
from setpoint.results.folder import CURRENT
from setpoint.results.manifest import files_in, summary_in
from setpoint.results.replacing import move_to_new_folder, replace_results, require_replaceable
from setpoint.tracking.champion import RegistryState, fetch_results


@dataclass(frozen=True)
class Current:
    name: str
    home: Path
    inputs: Collection[Path]  # of the command at hand

    @classmethod
    def of(cls, name: str, inputs: Collection[Path] = ()) -> "Current":
        escaped = re.sub(r'[<>"|?*%]', lambda found: f"%{ord(found[0]):02X}", name)
        return cls(name, Path("results").resolve() / escaped, inputs)

    @property
    def folder(self) -> Path:
        return self.home / CURRENT

    @property
    def _hidden(self) -> Path:
        """Where the folder is, with the user's own files in it, while it is not the champion's."""
        return self.home / ".withdrawn"

    def lock(self) -> FileLock:
        """The system frees it when its holder dies. The holder may take it again."""
        self.home.mkdir(parents=True, exist_ok=True)
        return FileLock(self.home / ".lock", is_singleton=True)

    def follow(self, state: RegistryState) -> None:
        """Make the folder the champion's, if a crash or a change in the registry has left it otherwise."""
        summary = summary_in(self.folder)
        if state.version is None and summary:
            self.require_replaceable()
            with drafts.drafting(self.home) as copy:  # the store may be lost, and this the model's last copy
                shutil.copytree(self.folder, copy, symlinks=True, dirs_exist_ok=True)
                move_to_new_folder(copy, self.home, "earlier")
            self._hide()
        elif state.version and summary.get("run_id") not in (state.results, state.record.waiting):
            with self.replaced(state.results):
                pass

    def require_replaceable(self, arriving: Iterable[str] = ()) -> None:
        drafts.discard_dead(self.home)
        folder = self.folder if self.folder.exists() else self._hidden
        if (other := summary_in(folder).get("name", self.name)) != self.name and _look_alike(other, self.name):
            raise InputError(f"'{self.name}' and '{other}' would share {self.folder}. Give one another `name`.")
        require_replaceable(folder, arriving, self.inputs)

    @contextmanager
    def replaced(self, source: Path | str) -> Iterator[None]:
        """Replace the folder by another's files, or a run's. The block changes the registry while the folder is absent.

        It is hidden and restored by one atomic rename each, so a reader never finds it partial, or another model's.
        """
        with drafts.drafting(self.home) as draft:
            if isinstance(source, Path):
                shutil.copytree(source, draft, dirs_exist_ok=True)
            else:
                fetch_results(source, draft)
            self.require_replaceable(files_in(draft))
            if was_there := self.folder.exists():
                self._hide()
            try:
                yield
            except Exception:
                if was_there:
                    self._hidden.rename(self.folder)
                raise
            replace_results(draft, self._hidden)
            self._hidden.rename(self.folder)

    def _hide(self) -> None:
        if self._hidden.exists():  # someone has made a new folder while this one was away
            move_to_new_folder(self._hidden, self.home, "earlier")
        self.folder.rename(self._hidden)


def _look_alike(first: str, second: str) -> bool:
    """As names of folders on Windows and macOS."""
    return first.casefold().rstrip(". ") == second.casefold().rstrip(". ")
