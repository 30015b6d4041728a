"""candump's log form (`candump -l`). It needs neither python-can nor cantools, which are slow to import."""

import re
from collections.abc import Iterator
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sootsense.files.logs.batch import Batch, Record, Wants
from sootsense.files.logs.source import Source
from sootsense.signals.frame import EXTENDED

ERROR_FLAG: Final = 0x2000_0000  # CAN_ERR_FLAG in linux/can.h

_HEX: Final = "[0-9A-Fa-f]"
# Any frame: classic (with an optional raw length code), FD or remote, with an optional direction.
_FRAME: Final = re.compile(
    rf"\s*\((\d{{1,12}}[.,]\d+)\)\s+([!-~]+)\s+({_HEX}{{8}}|{_HEX}{{3}})#"
    rf"(?:((?:{_HEX}{{2}}){{0,8}})(?:_{_HEX})?|#{_HEX}((?:{_HEX}{{2}}){{0,64}})|(R\d?))(?:\s+[RT])?\s*",
    re.ASCII,
)

# A line's shape has 0 for each hexadecimal digit. A log has few shapes, so only those are matched.
_DIGITS: Final = b"0123456789ABCDEFabcdef"
_TO_SHAPE: Final = bytes.maketrans(_DIGITS, b"0" * len(_DIGITS))
_TO_VALUE: Final = bytes.maketrans(_DIGITS, bytes([*range(16), *range(10, 16)]))
_USUAL_SHAPE: Final = re.compile(rb"\((0{1,12})\.(0{1,9})\) [\w.-]{1,16} (?:0{8}|000)#(?:00){0,8}")
_WIDEST: Final = 16  # of a channel's name and of a payload, in characters


def read(source: Source, wants: Wants) -> Iterator[Batch]:
    for number, chunk in source.chunks():
        usual = chunk.replace(" R\n", "\n") if "R" in chunk else chunk  # python-can adds the direction
        yield _read_usual(usual.encode(), wants) or _read_each(chunk, number, source, wants)


def _read_usual(chunk: bytes, wants: Wants) -> Batch | None:
    """All lines at once, if all are classic data frames whose times have the same digits."""
    *shapes, rest = chunk.translate(_TO_SHAPE).split(b"\n")
    matches = [_USUAL_SHAPE.fullmatch(shape) for shape in set(shapes)]
    widths = {match and (len(match[1]), len(match[2])) for match in matches}
    if rest or len(widths) != 1 or not (width := widths.pop()):
        return None
    (whole, decimals), chunk = width, chunk + bytes(_WIDEST)
    text, digits = np.frombuffer(chunk, np.uint8), np.frombuffer(chunk.translate(_TO_VALUE), np.uint8)
    ends, hashes = np.flatnonzero(text == ord("\n")), np.flatnonzero(text == ord("#"))
    starts = np.concatenate([[0], ends[:-1] + 1])

    seconds, fractions = _fields(digits, starts + 1, whole), _fields(digits, starts + 2 + whole, decimals)
    if max(seconds.max(), fractions.max()) > 9:
        return None
    times_s = _decimal(seconds) + _decimal(fractions) / 10**decimals

    is_extended = text[hashes - 4] != ord(" ")
    can_ids = _packed(_fields(digits, hashes - 8, 8)).view(">u4")[:, 0]
    can_ids = np.where(is_extended, can_ids | np.uint32(EXTENDED), can_ids & 0xFFF)
    wanted = [can_id for can_id in np.unique(can_ids).tolist() if not can_id & ERROR_FLAG and wants(can_id)]
    places = np.flatnonzero(np.isin(can_ids, np.array(wanted, np.uint32)))

    starts, hashes = starts[places] + whole + decimals + 4, hashes[places]
    channels = _names(_fields(text, starts, _WIDEST), hashes - np.where(is_extended[places], 9, 4) - starts)
    payloads = _packed(_fields(digits, hashes + 1, _WIDEST)).view("V8")[:, 0].tolist()
    lengths = (ends[places] - hashes) // 2
    for place in np.flatnonzero(lengths < 8).tolist():
        payloads[place] = payloads[place][: lengths[place]]
    return Batch(times_s, places, channels, can_ids[places].tolist(), payloads)


def _fields(text: NDArray[np.uint8], starts: NDArray[np.intp], width: int) -> NDArray[np.uint8]:
    return sliding_window_view(text, width)[starts]


def _decimal(digits: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(digits.astype(float) @ 10.0 ** np.arange(digits.shape[1])[::-1])


def _packed(digits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Two hexadecimal digits to a byte."""
    pairs = digits.view("<u2")
    return np.asarray(pairs << 4 | pairs >> 8 & 15, np.uint8)


def _names(fields: NDArray[np.uint8], lengths: NDArray[np.intp]) -> list[str]:
    names = (fields * (np.arange(_WIDEST) < lengths[:, None])).view(f"S{_WIDEST}")[:, 0].tolist()
    decoded = {name: name.decode() for name in set(names)}
    return list(map(decoded.__getitem__, names))


def _read_each(chunk: str, first: int, source: Source, wants: Wants) -> Batch:
    records: list[Record] = []
    for number, line in enumerate(chunk.split("\n"), first):
        if match := _FRAME.fullmatch(line):
            time, channel, id_text, classic, flexible, remote = match.groups()
            can_id = int(id_text, 16) | (EXTENDED if len(id_text) > 3 else 0)
            is_data, data = not (remote or can_id & ERROR_FLAG), bytes.fromhex(classic or flexible or "")
            records.append((float(time.replace(",", ".")), channel, can_id if is_data else None, data))
        elif line.strip() and not line.startswith("#"):
            source.damaged(number, line)
    return Batch.of(records, wants)
