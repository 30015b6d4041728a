"""What each format's reader hands over: named columns, still as the file stored them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Cells: TypeAlias = Any  # a pyarrow array of any type; pyarrow has no type hints

MAX_BYTES = 2 * 2**30  # after unpacking
MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    units: list[str]  # "" where the file gives none
    cells: Callable[[int], Cells]  # by column, so that unused columns cost nothing
    row_numbers: NDArray[np.int64]  # what an editor calls each row, for messages
    decimal_marks: frozenset[str] = frozenset()  # those that the first rows prove
    row_word: str = "row"


class CellError(ValueError):
    """A cell that cannot be read. The table adds the file, row and column to the text."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def chunks_of(cells: Cells) -> list[Cells]:
    return getattr(cells, "chunks", [cells])


# pyarrow's own conversions import pandas, which takes longer than reading a million rows.


def to_numpy(cells: Cells, dtype: type[np.generic], missing: float = 0) -> NDArray[Any]:
    """A copy of the values, with `missing` for each null."""
    parts = []
    for chunk in chunks_of(cells):
        if not len(chunk):
            continue
        validity, data = chunk.buffers()
        end = chunk.offset + len(chunk)
        values = (_bits(data, end) if dtype is np.bool_ else np.frombuffer(data, dtype, end))[chunk.offset :]
        if chunk.null_count:
            values = np.where(_bits(validity, end)[chunk.offset :], values, np.array(missing, dtype))
        parts.append(values)
    return np.concatenate(parts) if parts else np.empty(0, dtype)


def from_numpy(values: NDArray[Any]) -> Cells:
    """Numbers as pyarrow cells, with NaN as null."""
    values = np.ascontiguousarray(values, np.int64 if values.dtype.kind in "biu" else None)
    validity = np.packbits(~np.isnan(values), bitorder="little")
    buffers = [pa.py_buffer(validity), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _bits(buffer: Any, count: int) -> NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), count=count, bitorder="little").view(np.bool_)
