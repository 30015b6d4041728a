"""SavvyCAN's own CSV, which it calls the GVRET format. python-can has no reader for it."""

import re
from collections.abc import Iterator

from sootsense.files.logs.batch import Batch, Record, Wants
from sootsense.files.logs.source import Source
from sootsense.signals.frame import EXTENDED

# Microseconds, identifier, whether it is extended, in newer files a direction, bus, length, bytes.
_FRAME = re.compile(
    r"(-?\d{1,18}),(?:0x)?([0-9A-F]{1,8}),(true|false),(?:[RT]x,)?(\d+),(\d\d?)((?:,[0-9A-F]{1,2})*)[,\s]*",
    re.IGNORECASE,
)


def read(source: Source, wants: Wants) -> Iterator[Batch]:
    for first, chunk in source.chunks():
        records: list[Record] = []
        for number, line in enumerate(chunk.split("\n"), first):
            frame = _FRAME.fullmatch(line)
            if not frame or frame[6].count(",") < int(frame[5]):
                if line.strip() and not line.startswith("Time Stamp"):
                    source.damaged(number, line)
                continue
            can_id = int(frame[2], 16)
            if frame[3].lower() == "true" or can_id > 0x7FF:
                can_id = can_id & 0x1FFFFFFF | EXTENDED
            texts = frame[6].split(",")[1 : 1 + int(frame[5])] if wants(can_id) else ()
            records.append((int(frame[1]) / 1e6, f"ch{frame[4]}", can_id, bytes(int(n, 16) for n in texts)))
        yield Batch.of(records, wants)
