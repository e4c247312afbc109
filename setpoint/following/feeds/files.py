"""A file or a glob, whose files grow, and may be renamed, rewritten or truncated."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from glob import escape
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.data.reading.files import find_files
from setpoint.data.reading.frames import to_frame
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.sheet import stacked
from setpoint.following.feeds.batch import SKIPPED, Position, SourceBatch
from setpoint.following.feeds.text import Preamble, is_plain_text, read_below, read_sheets, whole_lines
from setpoint.following.reader import Reader

CHUNK = 2**20  # bytes of text in one batch
CHECKED = 2**16  # the bytes before a cursor that must be as they were read
_PROBES, _PROBE = 32, 2**15  # places at which a large file's order is tried, and the bytes read at each


@dataclass(frozen=True)
class Cursor:
    """How far one file is read. It goes by the file's content, and so follows it to another name."""

    offset: int = 0
    checksum: str = ""
    inode: int = 0
    version: list[int] = field(default_factory=list)  # size and time of writing, when it was read to its end
    preamble: Preamble = field(default_factory=Preamble)
    next_stamp: float | None = None  # its unread rows are not stamped earlier
    in_order: bool = True  # otherwise it is read at once
    repeats: bool = False  # its next rows may have been given before

    def next_or(self, unknown: float) -> float:
        return unknown if self.next_stamp is None else self.next_stamp

    def fits(self, path: Path) -> bool:
        return self.version == version_of(path) or (self.offset > 0 and self.checksum == _checksum(path, self.offset))


@dataclass(frozen=True)
class FileFeed:
    reader: Reader

    def read(self, position: Position) -> SourceBatch | None:
        """From one file: the one whose unread rows are the earliest."""
        cursors = self._cursors(position)
        if not (unread := [path for path, cursor in cursors.items() if cursor.version != version_of(path)]):
            return None
        path = min(unread, key=lambda path: cursors[path].next_or(-np.inf))
        before = cursors[path]
        cells, units, after = self._read_on(path, before)
        stamps = self._stamps(cells)
        if not before.offset and (np.diff(stamps) < 0).sum() > max(1, (np.diff(stamps) > 0).sum()):
            cells = cells[::-1]  # the newest row stands first
        after = replace(after, next_stamp=float(stamps.max()) if len(stamps) else before.next_stamp)
        # A file that is being written afresh goes on repeating itself. Without stamps, only the whole of it shows that.
        if_known = after if self.reader.source.time else Cursor(version=after.version, repeats=True)
        waiting = {other: cursors[other] for other in unread if other != path} | (
            {} if after.version else {path: after}
        )
        # Files that grow all the time are never all read. It is enough that each has been read to its end once.
        ended = {*position.get("ended", []), *([str(path)] if after.version else [])}
        more = any(str(other) not in ended for other in waiting)
        turn = {"ended": sorted(ended) if more else []}
        return SourceBatch(
            cells,
            _position(cursors | {path: replace(after, repeats=False)}) | turn,
            more=more,
            unread_from=min((cursor.next_or(np.inf) for cursor in waiting.values()), default=np.inf),
            from_start=not before.offset,
            repeats=before.repeats,
            position_if_known=_position(cursors | {path: if_known}) | turn if before.repeats else None,
            units=units,
            written=after.version[1] / 1e9 if after.version else None,
        )

    def has_changed(self, position: Position) -> bool:
        paths = find_files(ReadOptions(self.reader.source, self.reader.expected), self.reader.folder)
        read = {name: saved["version"] for name, saved in position["files"].items()}
        return read != {str(path): version_of(path) for path in paths}

    def _read_on(self, path: Path, cursor: Cursor) -> tuple[pd.DataFrame, dict[str, str], Cursor]:
        source, version = self.reader.source, version_of(path)
        if not is_plain_text(path):
            sheets = read_sheets(path, self.reader)
            sheet = stacked(sheets) if sheets else None
            cells, units = (to_frame(sheet), sheet.units) if sheet else (pd.DataFrame(), {})
            return cells, units, replace(cursor, version=version)
        at_once = bool(source.table) or not cursor.in_order or (cursor.repeats and not source.time)
        text, end = whole_lines(path, cursor.offset, -1 if at_once else CHUNK, source.encoding)
        cells, units, preamble = read_below(cursor.preamble, text, path.name, self.reader)
        if source.table:  # other tables may stand below the one that grows
            return cells, units, replace(cursor, version=version)
        is_read = at_once or not text or cursor.offset + CHUNK >= version[0]
        moved = replace(cursor, offset=end, checksum=_checksum(path, end), inode=path.stat().st_ino, preamble=preamble)
        return cells, units, replace(moved, version=version if is_read else [])

    def _cursors(self, position: Position) -> dict[Path, Cursor]:
        paths = find_files(ReadOptions(self.reader.source, self.reader.expected), self.reader.folder)
        known = {
            Path(name): Cursor(**saved | {"preamble": Preamble(**saved["preamble"])})
            for name, saved in position.get("files", {}).items()
        }
        found = {path: known[path] for path in paths if path in known and known[path].fits(path)}
        displaced = {path: cursor for path, cursor in known.items() if path not in found}
        rotated = {}
        for old, cursor in displaced.items():
            if new := next((path for path in paths if path not in found and cursor.fits(path)), None):
                found[new] = cursor
            elif (new := _renamed(old, cursor.inode)) and new not in paths and cursor.fits(new):
                rotated[new] = cursor  # out of the glob, perhaps with its last lines unread
        for path in paths:
            if path not in found:
                repeats = bool(position) and (bool(self.reader.source.time) or path in displaced)
                found[path] = self._first_look(path, Cursor(repeats=repeats), is_alone=len(paths) == 1)
        return rotated | {path: found[path] for path in paths}

    def _first_look(self, path: Path, cursor: Cursor, is_alone: bool) -> Cursor:
        """Where the file's stamps begin, and whether they rise, from a sample of its lines."""
        source, size = self.reader.source, path.stat().st_size
        if not source.time or (is_alone and not is_plain_text(path)):
            return cursor
        stamps = np.empty(0)
        with suppress(InputError):  # reading the file will tell what is wrong
            if size > CHUNK and is_plain_text(path):
                sample = whole_lines(path, 0, _PROBE, source.encoding)[0]
                for start in np.linspace(_PROBE, size - _PROBE, _PROBES, dtype=int) // 4 * 4:
                    with suppress(InputError):  # it may start within a character
                        lines = whole_lines(path, int(start), _PROBE, source.encoding)[0].splitlines(keepends=True)
                        sample += "".join(lines[1:2])
                stamps = self._stamps(read_below(Preamble(), sample, path.name, self.reader)[0])
            else:
                stamps = self._stamps(self._read_on(path, cursor)[0])
        in_order = bool(np.all(np.diff(stamps[-_PROBES - 1 :]) >= 0))
        return replace(cursor, next_stamp=float(stamps.min()) if len(stamps) else None, in_order=in_order)

    def _stamps(self, cells: pd.DataFrame) -> np.ndarray:
        with suppress(InputError):  # a few rows may read two ways, which the rows before them will settle
            stamps = self.reader.stamps(cells.drop(columns=SKIPPED, errors="ignore"))
            return stamps[np.isfinite(stamps)]
        return np.empty(0)


def version_of(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _renamed(path: Path, inode: int) -> Path | None:
    alike = path.parent.glob(escape(path.name.partition(".")[0]) + "*")
    return next((other for other in alike if inode and other.is_file() and other.stat().st_ino == inode), None)


def _checksum(path: Path, end: int) -> str:
    with path.open("rb") as file:
        file.seek(start := max(0, end - CHECKED))
        return hashlib.sha256(file.read(end - start)).hexdigest()[:32]


def _position(cursors: dict[Path, Cursor]) -> Position:
    return {"files": {str(path): asdict(cursor) for path, cursor in cursors.items()}}
