"""Vector BLF, and MDF4 bus logs such as a CANedge's."""

import heapq
import io
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Final

import can
import numpy as np
from can.io import blf

from sootsense.errors import InputError
from sootsense.files.logs.batch import Batch, Record, Wants, record_of
from sootsense.files.logs.source import Source
from sootsense.files.mdf import hush_destructor
from sootsense.signals.frame import EXTENDED

BATCH_FRAMES: Final = 2500
MDF_RECORDS: Final = 20_000  # read at a time; each call to asammdf has a high price
_ID_BITS: Final = 0x1FFFFFFF
_MDF_FRAMES: Final = ("CAN_DataFrame", "CAN_ErrorFrame", "CAN_RemoteFrame")

# A BLF is a row of containers, which hold a row of objects. Both begin alike.
_OBJECT: Final = struct.Struct("<4sHHLL")  # "LOBJ", the header's size and version, the whole size, the type
_CONTAINER: Final = struct.Struct("<H14x")  # how it is compressed
_CLASSIC: Final = struct.Struct(
    "<16xL4xQHBBL8s"
)  # the time's unit, the time, channel, flags, length, id, data
_REMOTE: Final = 0x80


def read_blf(source: Source, wants: Wants) -> Iterator[Batch]:
    return _in_batches(chain.from_iterable(_blf_records(source)), source, wants)


def _blf_records(source: Source) -> Iterator[list[Record]]:
    """Classic frames are read here, in a fifth of python-can's time. It reads the header and the rest."""
    head = source.stream.read(8)
    head += source.stream.read(max(int.from_bytes(head[4:], "little") - len(head), 0))
    header, data = can.BLFReader(io.BytesIO(head)), b""
    start_s, classic = header.start_timestamp, (blf.CAN_MESSAGE, blf.CAN_MESSAGE2)
    for contents in _blf_containers(source):
        data, at = data + contents, 0  # an object may go on in the next container
        records: list[Record] = []
        others = []
        while len(data) - at >= 2 * _OBJECT.size:
            if (at := data.find(b"LOBJ", at, at + 8)) < 0:  # after any padding
                raise ValueError("an object is missing")
            _, _, version, size, kind = _OBJECT.unpack_from(data, at)
            if size < _OBJECT.size:
                raise ValueError("an object has no size")
            if at + size > len(data):
                break
            if version == 1 and kind in classic:
                unit, time, channel, flags, length, can_id, payload = _CLASSIC.unpack_from(data, at)
                can_id = None if flags & _REMOTE else can_id & (EXTENDED | _ID_BITS)
                time_s = start_s + time / (1e5 if unit == blf.TIME_TEN_MICS else 1e9)
                records.append((time_s, f"ch{channel}", can_id, payload[:length]))
            else:
                others.append(data[at : at + size])
            at += size
        data = data[at:]
        if others:
            body = _CONTAINER.pack(blf.NO_COMPRESSION) + b"".join(others)
            container = _OBJECT.pack(b"LOBJ", _OBJECT.size, 1, _OBJECT.size + len(body), blf.LOG_CONTAINER)
            rest = [record_of(message, 1) for message in can.BLFReader(io.BytesIO(head + container + body))]
            records = list(heapq.merge(records, rest, key=itemgetter(0))) if rest else records
        yield records
    source.cut_off |= not source.gzipped and 0 < source.path.stat().st_size < header.file_size


def _blf_containers(source: Source) -> Iterator[bytes]:
    """The contents of each, as far as the file goes."""
    while len(start := source.stream.read(_OBJECT.size)) == _OBJECT.size:
        sign, _, _, size, kind = _OBJECT.unpack(start)
        if sign != b"LOBJ" or size < _OBJECT.size:
            raise ValueError("a container is missing")
        body = source.stream.read(size - _OBJECT.size)
        source.stream.read(size % 4)
        if kind == blf.LOG_CONTAINER and len(body) > _CONTAINER.size:
            is_plain, contents = (
                _CONTAINER.unpack_from(body)[0] == blf.NO_COMPRESSION,
                body[_CONTAINER.size :],
            )
            yield contents if is_plain else zlib.decompressobj().decompress(contents)


def read_mdf(source: Source, wants: Wants) -> Iterator[Batch]:
    from asammdf import MDF

    hush_destructor()

    def records() -> Iterator[Record]:
        with _on_disk(source) as path, MDF(path) as mdf:
            groups = [
                chain.from_iterable(_mdf_records(mdf, index, channel.name))
                for index, group in enumerate(mdf.groups)
                for channel in group.channels
                if channel.name in _MDF_FRAMES
            ]
            yield from heapq.merge(*groups, key=itemgetter(0))

    return _in_batches(records(), source, wants)


def _mdf_records(mdf: Any, group: int, kind: str) -> Iterator[Iterator[Record]]:
    start_s = mdf.header.start_time.timestamp()
    for first in range(0, mdf.groups[group].channel_group.cycles_nr, MDF_RECORDS):
        signal = mdf.get(kind, group, record_offset=first, record_count=MDF_RECORDS, raw=False)
        times_s = (signal.timestamps.astype(float) + start_s).tolist()
        if kind != "CAN_DataFrame":
            yield zip(times_s, repeat(""), repeat(None), repeat(b""))
            continue
        fields = {name.removeprefix(f"{kind}."): signal.samples[name] for name in signal.samples.dtype.names}
        buses = fields.get("BusChannel", np.zeros(len(times_s))).astype(int).tolist()
        can_ids = fields["ID"].astype(np.int64) & _ID_BITS | np.where(fields.get("IDE", 1), EXTENDED, 0)
        lengths = fields["DataLength"].astype(int).tolist()
        payloads = [row.tobytes()[:length] for row, length in zip(fields["DataBytes"], lengths, strict=True)]
        yield zip(times_s, [f"ch{bus}" for bus in buses], can_ids.tolist(), payloads, strict=True)


@contextmanager
def _on_disk(source: Source) -> Iterator[Path]:
    """asammdf needs to seek, and goes by the file's name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.mf4")
        if source.path.suffix.lower() == ".mf4" and not source.gzipped:
            path = source.path
        else:
            with path.open("wb") as copy:
                shutil.copyfileobj(source.stream, copy)
        yield path


def _in_batches(records: Iterator[Record], source: Source, wants: Wants) -> Iterator[Batch]:
    count = 0
    while True:
        try:
            some = list(islice(records, BATCH_FRAMES))
        except InputError:
            raise
        except Exception as error:  # these readers raise whatever a broken file happens to cause
            cause = str(error)[:80] or type(error).__name__
            raise InputError(
                f"{source.path}: damaged after about {count} frames ({cause}). "
                "Copy it from the logger again, or export it as ASC."
            ) from error
        if not some:
            return
        count += len(some)
        yield Batch.of(some, wants)
