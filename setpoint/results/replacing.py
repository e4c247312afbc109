"""The one rule for what may be replaced or deleted: only what setpoint wrote, unchanged since, and never an input.

`replace_results` applies it to a results folder, and `Output` to a single file.
"""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.results import drafts
from setpoint.results.manifest import SUMMARY, UNVERIFIED, content_hash, files_in, manifest

RECORD = ".setpoint.json"  # beside single files: the kind and the hash of each
_MOST_NAMED = 4
# How each kind of single file begins. This recognises those of release 0.1.0, which kept no record.
_SIGNATURES = {
    "predictions": rb'[^\n]*_low"?,[^\n]*_high"?,in_domain(,quality[^\n]*)?\n',
    "comparison": rb"(?s)<!doctype html>.{0,600}<title>Two runs compared</title>",
    "export": rb"(?s)\x08.\x12\x08setpoint",
}


class ClashError(InputError):
    """A file that must be kept is in the way."""


def _why_kept(path: Path, written: str | None, inputs: Collection[Path]) -> str | None:
    """None if nothing is lost with `path`. `written` is the hash that it had, if setpoint wrote it."""
    if not os.path.lexists(path):
        return None
    if _is_among(path, inputs):
        return "is an input of this command"
    if written is None or path.is_symlink() or not path.is_file():
        return "was not written by this command"
    return None if written in (UNVERIFIED, content_hash(path)) else "was edited since setpoint wrote it"


def _is_among(path: Path, files: Collection[Path]) -> bool:
    """By identity, so under any spelling and through any link."""
    return path.exists() and any(file.exists() and path.samefile(file) for file in files)


def require_replaceable(folder: Path, arriving: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Earlier results go as a whole or not at all, so that a folder never mixes two runs."""
    folder, written = folder.resolve(), manifest(folder)
    reasons = {name: _why_kept(folder / name, written.get(name), inputs) for name in [*written, *arriving]}
    for subfolder in {folder / parent for name in reasons for parent in Path(name).parents[:-1]}:
        if subfolder.resolve() != subfolder or subfolder.is_file():  # a link leads out of the results
            reasons[subfolder.relative_to(folder).as_posix()] = "is a link or a file, where results need a folder"
    if clashes := [f"'{name}' {why}" for name, why in reasons.items() if why]:
        more = f", and {len(clashes) - _MOST_NAMED} more" * (len(clashes) > _MOST_NAMED)
        raise ClashError(
            f"In {folder}, {', '.join(clashes[:_MOST_NAMED])}{more}. "
            "setpoint will not replace or delete that: move it, or write to another folder."
        )


def replace_results(draft: Path, folder: Path) -> None:
    """The summary leaves first and arrives last, so a folder with a summary is always whole."""
    with drafts.lock():
        if not folder.exists():
            draft.rename(folder)
            return
        drafts.discard_dead(folder, folder.parent)
        require_replaceable(folder, arriving := files_in(draft))
        earlier = {name: written for name, written in manifest(folder).items() if (folder / name).exists()}
        _keep_copies(folder, [name for name, written in earlier.items() if written == UNVERIFIED], draft)
        drafts.swap(draft, folder, sorted(earlier, key=lambda name: name != SUMMARY), arriving)


def move_to_new_folder(source: Path, home: Path, name: str) -> Path:
    """Give a folder a name in `home` that no other has: `name`, and the time."""
    stem = re.sub(r"[^\w.-]", "-", name) + f"-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        folder = home / (stem if number == 1 else f"{stem}-{number}")
        try:
            return source.rename(folder)
        except OSError:
            if not folder.exists():
                raise
    raise AssertionError


def _keep_copies(folder: Path, unverified: list[str], draft: Path) -> None:
    """What may have been edited is kept in `earlier-DATE-TIME`, unless the draft holds the very same."""
    copies = draft.with_name("copies")
    for name in unverified:
        if not ((draft / name).is_file() and content_hash(draft / name) == content_hash(folder / name)):
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, copies / name)
    if copies.exists():
        move_to_new_folder(copies, folder, "earlier")


@dataclass(frozen=True)
class Output:
    """A command's output file. With a `kind`, it replaces an earlier file of that kind; else it needs `force`."""

    path: Path
    kind: str | None = None
    inputs: Collection[Path] = ()
    force: bool = False

    def require_replaceable(self) -> None:
        file = self.path.resolve()
        if file.is_dir() or not next(parent for parent in file.parents if parent.exists()).is_dir():
            raise InputError(f"--output {self.path} is a folder, or lies below a file. Choose another file.")
        if file.is_file() and (why := _why_kept(file, self._written(file), self.inputs)):
            if not self.kind and not _is_among(file, self.inputs):
                raise ClashError(f"{self.path} exists already. Move it, or replace it with --force.")
            raise ClashError(f"--output {self.path} {why}, and would be lost. Move it, or choose another file.")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields where to write. The file arrives whole or not at all, because a plant may be reading it."""
        if self.path.is_char_device() or self.path.is_fifo():  # such as /dev/stdout
            yield self.path
            return
        self.require_replaceable()
        file = self.path.resolve()
        with drafts.drafting(file.parent) as draft:
            yield draft / file.name
            with drafts.lock():
                try:
                    self.require_replaceable()
                except ClashError as error:
                    kept = move_to_new_folder(draft, file.parent, "results")
                    raise ClashError(f"{error} The new one is in {kept}.") from None
                self._replace(file, draft)

    def _replace(self, file: Path, draft: Path) -> None:
        if file.exists():
            _keep_copies(file.parent, [file.name] if self._written(file) == UNVERIFIED else [], draft)
            shutil.copymode(file, draft / file.name)
        if self.kind:
            record = {name: entry for name, entry in _record(file.parent).items() if _is_other(name, file)}
            record[file.name] = [self.kind, content_hash(draft / file.name)]
            (draft.parent / RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")
        (draft / file.name).replace(file)
        if self.kind:
            (draft.parent / RECORD).replace(file.with_name(RECORD))

    def _written(self, file: Path) -> str | None:
        if self.force or (self.kind and not file.stat().st_size):  # an empty file may only reserve the name
            return content_hash(file)
        for name, (kind, written) in _record(file.parent).items():
            if name.casefold() == file.name.casefold() and _is_among(file, [file.with_name(name)]):
                return written if kind == self.kind else None
        with file.open("rb") as stream:
            return UNVERIFIED if self.kind and re.match(_SIGNATURES[self.kind], stream.read(2**14)) else None


def _record(folder: Path) -> dict[str, list[str]]:
    try:
        return json.loads((folder / RECORD).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {}


def _is_other(name: str, file: Path) -> bool:
    """Whether a recorded file is still there, and is not this one in another letter case."""
    other = file.with_name(name)
    return other.exists() and not (name.casefold() == file.name.casefold() and _is_among(file, [other]))
