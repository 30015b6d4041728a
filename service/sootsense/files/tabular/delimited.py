"""CSV and TSV, plain or gzipped."""

import csv
import gzip
import io
import logging
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from sootsense.errors import InputError
from sootsense.files.tabular.grid import to_sheet
from sootsense.files.tabular.layout import TOP_ROWS, find_layout
from sootsense.files.tabular.numbers import MISSING
from sootsense.files.tabular.sheet import MAX_BYTES, Sheet, from_numpy, to_numpy

log = logging.getLogger(__name__)

DELIMITERS = "\t;|,"  # the comma last, since it may be a decimal mark beside any of the others
_NULLS = sorted({form for word in MISSING for form in (word, word.upper(), f" {word}")} | {"NaN"})
_TOP_CHARACTERS = 2**21


def read_delimited(path: Path) -> Sheet:
    text = _read_text(path)
    top = list(islice(io.StringIO(text[:_TOP_CHARACTERS], newline=""), TOP_ROWS))
    try:
        delimiter, width = _find_delimiter(top)
        reader = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        rows_and_ends = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table ({error}). Check its quotes and line ends.") from error
    layout = find_layout(path, [row for row, _ in rows_and_ends])
    heading_lines = rows_and_ends[layout.first_data_row - 1][1]
    if len(layout.names) < width and any(any(row[len(layout.names) :]) for row, _ in rows_and_ends[-2:]):
        raise InputError(
            f"{path}: the rows have {width} cells, but there are {len(layout.names)} column names. "
            "Name each column; with decimal commas, separate the cells by semicolons."
        )
    body = pa.py_buffer(text.encode())[len("".join(top[:heading_lines]).encode()) :]
    del text
    table, lines = _without_comments(path, *_read_body(path, body, delimiter, width, heading_lines))
    return to_sheet(path, layout, table.columns, lines, "line")


def _read_body(
    path: Path, body: pa.Buffer, delimiter: str, width: int, heading_lines: int
) -> tuple[pa.Table, NDArray[np.int64]]:
    """The lines that have `width` cells, as text, and the number of each in the file."""
    odd_rows: list[Any] = []

    def note(row: Any) -> str:
        if not _is_remark(row.text) and any(not _is_remark(earlier.text) for earlier in odd_rows[-1:]):
            return "error"
        odd_rows.append(row)
        return "skip"

    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=_NULLS,
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not odd_rows:
            raise InputError(f"{path} is not a CSV table ({error!s:.100}). Check its quotes.") from error
        table = None

    count = table.num_rows + len(odd_rows) if table is not None else 0
    for row in odd_rows:
        if _is_remark(row.text):
            continue
        place = f"{path}, line {heading_lines + row.number}"
        if row.number != count or row.actual_columns > width or "\n" in row.text.strip():
            raise InputError(
                f"{place}: {row.text!r:.60} has {row.actual_columns} cells, where other lines have "
                f"{width}. Mend or delete that line."
            )
        log.warning("%s: left out the last line, which is cut short.", place)
    if table is None:
        raise InputError(f"{path} is not a CSV table. Check its quotes.")
    return table, heading_lines + 1 + np.delete(np.arange(count), [row.number - 1 for row in odd_rows])


def _without_comments(
    path: Path, table: pa.Table, lines: NDArray[np.int64]
) -> tuple[pa.Table, NDArray[np.int64]]:
    """A row that was commented out still has all its cells. If most rows start with #, those are labels."""
    first = table.column(0)
    marked = to_numpy(pc.starts_with(first, "#"), np.bool_)
    if not 0 < marked.sum() < (len(first) - first.null_count) / 2:
        return table, lines
    log.warning("%s, line %d: left out each row that starts with #.", path, lines[marked.argmax()])
    return table.take(from_numpy(np.flatnonzero(~marked))), lines[~marked]


def _read_text(path: Path) -> str:
    data = bytearray()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while block := file.read(2**22):
                if not data and block.count(0, 0, 400) > 4:
                    raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, xlsx or Parquet.")
                data += block
                if len(data) > MAX_BYTES:
                    raise InputError(f"{path} holds over {MAX_BYTES >> 30} GB of text. Split it into files.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Copy or compress it again.") from error
    return data.decode("utf-8-sig", errors="replace")


def _find_delimiter(top: list[str]) -> tuple[str, int]:
    """The first delimiter that cuts most data lines into the same number of cells, and that number."""
    lines = [line for line in top if not _is_remark(line)] or [line for line in top if line.startswith("#")]
    lines = lines[-5:]  # the lowest are past any preamble
    for delimiter in DELIMITERS:
        widths = Counter(len(row) for row in csv.reader(reversed(lines), delimiter=delimiter))
        for width, _ in widths.most_common(1):
            if width > 1:
                return delimiter, width
    return ",", 1


def _is_remark(line: str) -> bool:
    """A comment, a line of spaces or a footer: nothing that could be a row of numbers."""
    return line.lstrip().startswith("#") or not any(map(str.isdigit, line))
