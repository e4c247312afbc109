"""A text file's lines, block by block, so that a large file is never in memory as text."""

import io
import re
import zipfile
from collections.abc import Generator, Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from fsspec.implementations.local import LocalFileSystem

from setpoint.common.errors import InputError
from setpoint.data.reading.options import MOST_ROWS, ReadOptions

BLOCK, LONGEST_LINE, MOST_LINES_IN_A_CELL = 2**21, 2**22, 100
UNICODE = ["utf_8", "utf_16", "utf_32"]  # code pages cannot be told apart by a few degree signs, so one is assumed
OPEN_QUOTE = re.compile(r'(?:^|[\t;|,]) *"(?:[^"]|"")*$')


def count_lines(path: Path) -> int:
    """It stops counting beyond the limit."""
    lines, block = 0, b""
    with _open(path) as file:
        while lines <= MOST_ROWS + 1 and (following := file.read(BLOCK)):
            block = following
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) or block.count(b"\r")
    return lines + (not block.endswith((b"\n", b"\r")))


class TextFile:
    """One line is one row. Reading on is cheap; going back to an earlier block reads the file again."""

    def __init__(self, path: Path, label: str, options: ReadOptions) -> None:
        self.path, self.label, self.key = path, label, f"{options.section}.encoding"
        given = options.source.encoding
        self.encoding = given if given and not options.to_predict else _encoding(path, [*UNICODE, given or "cp1252"])
        self._first, self._block, self._following = 0, _as_lines(""), self._read()

    def blocks(self, start: int, stop: float = np.inf) -> Iterator[pa.Array]:
        """These lines, each with its line end."""
        if start < self._first:
            self.close()
            self._first, self._block, self._following = 0, _as_lines(""), self._read()
        while start < stop:
            while start >= self._first + len(self._block):
                if (following := next(self._following, None)) is None:
                    return
                self._first, self._block = self._first + len(self._block), following
            yield (lines := self._block[start - self._first : int(min(stop - self._first, len(self._block)))])
            start += len(lines)

    def lines(self, start: int, stop: int) -> list[str]:
        return [line.removesuffix("\n") for block in self.blocks(start, stop) for line in block.to_pylist()]

    def close(self) -> None:
        self._following.close()

    def _read(self) -> Generator[pa.Array, None, None]:
        advice = f"If it is a table, set {self.key}, such as cp1252, cp1251, shift_jis or utf-16-le."
        try:
            with _open(self.path) as raw, io.TextIOWrapper(raw, self.encoding) as file:
                while block := file.read(BLOCK):
                    # Loggers pad a file, and write a byte-order mark each time that they append to it.
                    block = _to_end_of_row(block, file, self.label).rstrip("\0\x1a").replace("\ufeff", "")
                    if "\0" in block:
                        raise InputError(f"{self.label} is not text, a workbook or Parquet. {advice}")
                    yield _with_whole_cells(_as_lines(block)) if '"' in block else _as_lines(block)
        except UnicodeError:
            raise InputError(f"{self.label} is not text in {self.encoding}. {advice}") from None
        except LookupError:
            raise InputError(f"{self.key}: '{self.encoding}' is not known. {advice}") from None


def _as_lines(text: str) -> pa.Array:
    data = text.encode() + b"\n" * (text[-1:] not in ("\n", ""))
    offsets = np.r_[0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1].astype(np.int64)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _with_whole_cells(block: pa.Array) -> pa.Array:
    """A line break inside a quoted cell becomes a space."""
    odd = np.flatnonzero(pc.count_substring(block, '"').to_numpy() % 2).tolist()
    if len(odd) < 2:
        return block
    lines, closed = block.to_pylist(), -1
    for first, last in pairwise(odd):
        # Two stray quotation marks stand in lines that are whole rows, like the one above them.
        widths = {len(re.findall("[\t;|,]", lines[place])) for place in (first - 1, first, last)}
        is_cell = last - first < MOST_LINES_IN_A_CELL and OPEN_QUOTE.search(lines[first])
        if first > closed and is_cell and (len(widths) > 1 or widths == {0}):
            lines[first:last], closed = [f"{line[:-1]} " for line in lines[first:last]], last
    return _as_lines("".join(lines))


def _to_end_of_row(block: str, file: IO[str], label: str) -> str:
    block += (line := file.readline(LONGEST_LINE))
    if len(line) == LONGEST_LINE:
        raise InputError(f"{label} has a line of more than {LONGEST_LINE:,} characters, beyond the limit on columns.")
    if '"' in block and block.count('"') % 2:  # inside a quoted cell that has line breaks
        for _ in range(MOST_LINES_IN_A_CELL):
            block += (line := file.readline(LONGEST_LINE))
            if line.count('"') % 2:
                break
    return block


def _encoding(path: Path, candidates: list[str]) -> str:
    with _open(path) as file:
        sample = file.read(BLOCK)
        sample += b"" if b"\0" in sample else file.readline(LONGEST_LINE)  # end between two characters
    # With nothing to score, the first candidate that decodes the sample wins.
    match = from_bytes(sample, cp_isolation=candidates, threshold=100, steps=1, chunk_size=1).best()
    return match.encoding if match else candidates[0]


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return LocalFileSystem().open(str(path), "rb", compression="infer")
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir() and "__MACOSX" not in member.filename]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError(f"{path.name} must hold one file, with no password. Unpack it first.")
        return archive.open(members[0])
