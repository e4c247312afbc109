"""The end of a text file that another program is writing.

New lines are put below a preamble, the file's header and a few earlier rows, and read as a small file of their own.
"""

import codecs
import re
import tempfile
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.data.reading.files import file_format, read_files
from setpoint.data.reading.frames import to_frame
from setpoint.data.reading.options import NoRowsError, ReadOptions
from setpoint.data.reading.sheet import Sheet, stacked
from setpoint.data.reading.streams import MOST_LINES_IN_A_CELL, OPEN_QUOTE, TextFile
from setpoint.following.feeds.batch import SKIPPED
from setpoint.following.reader import Reader

SAMPLE_ROWS = 12  # in a preamble: enough to show the separator and the number of cells
MOST_HEADER_LINES = 300
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".lzma", ".zst", ".lz4")
# UTF-32's mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class Preamble:
    lines: list[str] = field(default_factory=list)
    skipped: int = 0  # unusable lines since the last row


def is_plain_text(path: Path) -> bool:
    return path.suffix.lower() not in _COMPRESSED and file_format(path) == "text"


def whole_lines(path: Path, start: int, most: int, encoding: str | None) -> tuple[str, int]:
    """The text from byte `start` to the end of the last finished row, and the byte after it. -1 sets no `most`."""
    with path.open("rb") as file:
        first = file.read(4)
        file.seek(start)
        data = file.read(most)
    wide = next((name for mark, name in _MARKS.items() if first.startswith(mark)), None)
    if b"\0" in first and not wide:
        wide = encoding
    for codec in [wide] if wide else ["utf-8", encoding or "cp1252"]:  # in the order that `predict` tries them
        try:
            end = next((end for sign in "\n\r" if (end := sign.encode(codec)) in data), None)
            text = _without_open_cell(data[: data.rfind(end) + len(end)].decode(codec) if end else "")
            return text, start + len(text.encode(codec))
        except (UnicodeError, LookupError):
            continue
    raise InputError(f"{path.name} is not text in {codec}. Set `encoding`, such as cp1251, shift_jis or utf-16-le.")


def _without_open_cell(text: str) -> str:
    """A quoted cell may have line breaks, so a row is not finished until its quotation marks are closed."""
    if text.count('"') % 2 == 0:
        return text
    lines = re.split(r"(?<=\n)", text)
    last = max(place for place, line in enumerate(lines) if line.count('"') % 2)
    is_open = len(lines) - last < MOST_LINES_IN_A_CELL and OPEN_QUOTE.search(lines[last])
    return "".join(lines[:last]) if is_open else text


def read_below(preamble: Preamble, text: str, name: str, reader: Reader) -> tuple[pd.DataFrame, dict, Preamble]:
    """The rows in `text`, their columns' units, and the preamble for the lines after them."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, name)
        path.write_text("".join(f"{line}\n" for line in preamble.lines) + text.replace("\0", ""), "utf-8", newline="")
        with closing(TextFile(path, name, ReadOptions(reader.source, reader.expected))) as file:
            lines = file.lines(0, 2**62)
        sheets = read_sheets(path, reader) if "".join(lines).strip() else []
    if not sheets:
        return pd.DataFrame(), {}, Preamble(lines[:MOST_HEADER_LINES])
    # A header that comes again may name the columns in another order, so the last one counts.
    rows, earlier = sheets[-1].rows, sheets[-2].rows[-1] if len(sheets) > 1 else 0
    following = [*lines[earlier : rows[0] - 1][-MOST_HEADER_LINES:], *(lines[row - 1] for row in rows[-SAMPLE_ROWS:])]
    sheet, known = stacked(sheets), len(preamble.lines)
    unusable = [row for _, row, _ in sheet.rejected if row > max(known, sheet.rows[0])]
    is_new = sheet.rows > known
    skipped = np.bincount(np.searchsorted(sheet.rows[is_new], unusable), minlength=is_new.sum() + 1)
    skipped[0] += preamble.skipped
    cells = to_frame(sheet)[is_new].assign(**{SKIPPED: skipped[:-1]})
    return cells, sheet.units, Preamble(following, int(skipped[-1]))


def read_sheets(path: Path, reader: Reader) -> list[Sheet]:
    """None if the file has no rows yet."""
    source = reader.source.model_copy(update={"path": (str(path.absolute()),)})
    try:
        sheets = read_files(ReadOptions(source, reader.expected), reader.folder)
    except NoRowsError:
        return []
    has_names = any(matches(name, sheet.columns) for sheet in sheets for name in reader.expected.named)
    if reader.expected.only is None or (has_names and not source.long):
        return sheets
    return read_sheets(path, replace(reader, expected=reader.expected.in_full()))  # the names may be tags
