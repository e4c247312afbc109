"""Writing result files: UTF-8, comma separated, and safe to open in a spreadsheet."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

_LARGE = 200_000  # cells
_CSV: dict[str, Any] = {"index": False, "encoding": "utf-8", "lineterminator": "\n"}
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


def _escape_formula(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_START) else cell


def _unescape_formula(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and cell[1:].startswith(_FORMULA_START) else cell


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_parts(table.columns, [table], path)


def write_parts(columns: Iterable[str], parts: Iterable[pd.DataFrame], path: Path) -> None:
    """One below the other. A column may hold numbers in one part, and text in the next."""
    with path.open("wb") as file:
        pd.DataFrame(columns=list(map(_escape_formula, columns))).to_csv(file, **_CSV)
        for part in parts:
            _append(part, file)


def _in_iso(stamps: pd.Series) -> pd.Series:
    if stamps.dt.tz or not stamps.dt.floor("s").equals(stamps):
        return stamps.map(pd.Timestamp.isoformat, na_action="ignore")
    import pyarrow as pa  # it writes the usual stamps ten times as fast

    return pd.Series(pa.array(stamps.dt.as_unit("s")).cast(pa.string()), stamps.index, "str").str.replace(" ", "T")


def _append(table: pd.DataFrame, file: BinaryIO) -> None:
    table = table.copy(deep=False)
    for name, cells in table.items():
        if pd.api.types.is_datetime64_any_dtype(cells):
            table[name] = _in_iso(cells)
        elif not pd.api.types.is_numeric_dtype(cells):
            table[name] = cells.map({cell: _escape_formula(cell) for cell in cells.dropna().unique()})
    if table.size < _LARGE:
        table.to_csv(file, header=False, **_CSV)
        return
    import pyarrow.csv  # it writes numbers ten times as fast, and puts all text in quotes

    as_strings = {name: "string" for name, cells in table.items() if cells.dtype.kind in "bO"}
    cells = pyarrow.Table.from_pandas(table.astype(as_strings), preserve_index=False)
    pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False))


def read_result_table(path: Path | BinaryIO) -> pd.DataFrame:
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    texts = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**{name: cells.map(_unescape_formula) for name, cells in texts.items()}).rename(
        columns=_unescape_formula
    )


def write_json(document: Any, path: Path) -> None:
    path.write_text(json.dumps(json_ready(document), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def json_ready(item: Any) -> Any:
    """With None for NaN and infinity, and Python's numbers for NumPy's."""
    if isinstance(item, dict):
        return {key: json_ready(part) for key, part in item.items()}
    if isinstance(item, list | tuple):
        return [json_ready(part) for part in item]
    item = item.item() if isinstance(item, np.generic) else item
    return None if isinstance(item, float) and not math.isfinite(item) else item
