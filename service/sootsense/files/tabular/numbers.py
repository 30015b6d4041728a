"""Numbers as people write them: decimal commas, grouped thousands, and many words for nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sootsense.files.tabular.sheet import CellError, Cells, Floats, chunks_of, to_numpy

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "<na>"}
    | {"inf", "+inf", "-inf", "infinity", "-infinity", "∞"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#wert!", "#zahl!"}
)
SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}

# For each decimal mark, a number with it and with the other mark between thousands.
_FORMS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?"
        rf"|(\d+[{mark}]?\d*|[{mark}]\d+)(e[+-]?\d+)?)"
    )
    for mark, group in (".,", ",.")
}
_LONGEST = 64


def readings(text: str) -> dict[str, float]:
    """The number that `text` spells under each decimal mark that fits it."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    if len(text) > _LONGEST:
        return {}
    return {
        mark: float(re.sub(rf"[^\de+{mark}-]", "", text).replace(",", "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def proven_marks(texts: Iterable[str]) -> frozenset[str]:
    """The decimal marks in use: "1,5" proves the comma, while "1,500" proves nothing."""
    # A program wrote any exponent, whatever the habits of whoever typed the rest.
    found = (readings(text) for text in set(texts) if "e" not in text)
    return frozenset(mark for marks in found if len(marks) == 1 for mark in marks)


def parse_numbers(cells: Cells, file_marks: frozenset[str]) -> Floats:
    """A column as float64, with NaN for each missing or infinite value."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if is_text(cells):
        values = _parse_text(cells, file_marks)
    else:
        try:
            values = to_numpy(cells.cast(pa.float64(), safe=False), np.float64, math.nan)
        except pa.ArrowException as error:
            raise CellError(0, f"holds {cells.type}, not numbers. Choose another column") from error
    values[np.isinf(values)] = math.nan
    return values


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def distinct(cells: Cells) -> tuple[list[str], np.typing.NDArray[np.int32]]:
    """The different texts in order of appearance, and which of them each cell holds."""
    coded = pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
    coded = coded.combine_chunks().dictionary_encode(null_encoding="encode")
    return [text or "" for text in coded.dictionary.to_pylist()], to_numpy(coded.indices, np.int32)


def _parse_text(cells: Cells, file_marks: frozenset[str]) -> Floats:
    """Nearly every column is regular enough for pyarrow. The rest are read a cell at a time."""
    # Beside decimal commas, a point may stand between thousands.
    if not ("," in file_marks and any(b"." in _characters(chunk) for chunk in chunks_of(cells))):
        plain = _with_points(cells) if file_marks == {","} else cells
        with suppress(pa.ArrowInvalid):
            return to_numpy(plain.cast(pa.float64()), np.float64, math.nan)
        with suppress(pa.ArrowInvalid):
            return to_numpy(pc.ascii_trim_whitespace(plain).cast(pa.float64()), np.float64, math.nan)

    texts, codes = distinct(cells)
    marks = proven_marks(texts) or file_marks
    values = np.empty(len(texts))
    for code, text in enumerate(texts):
        try:
            values[code] = _parse_cell(text, marks)
        except ValueError as error:
            raise CellError(int(np.argmax(codes == code)), f"{text!r:.60} {error}") from error
    return values[codes]


def _with_points(cells: Cells) -> Cells:
    """No cell changes its length, so one pass over the bytes will do. pyarrow goes cell by cell."""
    chunks = []
    for chunk in chunks_of(cells):
        buffers = [*chunk.buffers()[:2], pa.py_buffer(_characters(chunk).replace(b",", b"."))]
        chunks.append(pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, cells.type)


def _characters(chunk: Cells) -> bytes:
    return bytes(chunk.buffers()[2] or b"")


def _parse_cell(text: str, marks: frozenset[str]) -> float:
    word = text.strip().lower()
    if word in MISSING or word in SWITCHES:
        return SWITCHES.get(word, math.nan)
    found = readings(text)
    if not found:
        raise ValueError("is not a number. Leave only the number in the cell, or empty it")
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if len(marks) == 1:
        return found[next(iter(marks))]
    if not marks and "." in text:
        return found["."]
    raise ValueError(
        f"could be {found['.']:g} or {found[',']:g}. Save with decimal points and no thousands separators"
    )
