"""Vector BLF and MDF4 bus logs, such as a CANedge's, through python-can's readers."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import can

from sootsense.errors import InputError
from sootsense.files.logs.source import Batch, Source, Wants
from sootsense.files.logs.text import batch_of
from sootsense.files.mdf import hush_destructor

BATCH_FRAMES = 2500


def read_blf(source: Source, wants: Wants) -> Iterator[Batch]:
    def messages() -> Iterator[can.Message]:
        reader = can.BLFReader(source.stream)
        yield from reader
        # python-can ends quietly at a cut, but the header knows how long the file was.
        source.cut_off |= not source.gzipped and 0 < source.path.stat().st_size < reader.file_size

    return (batch_of(some, wants, first_channel=1) for some in _in_turn(messages(), source))


def read_mdf(source: Source, wants: Wants) -> Iterator[Batch]:
    import asammdf  # noqa: F401  (if it is missing, this error names the extra; python-can's does not)

    hush_destructor()

    def messages() -> Iterator[can.Message]:
        with _on_disk(source) as path, can.MF4Reader(path) as reader:
            yield from reader

    return (batch_of(some, wants) for some in _in_turn(messages(), source))


@contextmanager
def _on_disk(source: Source) -> Iterator[Path]:
    """Given a stream, python-can would hold all of it in memory. asammdf also goes by the file's name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.mf4")
        if source.path.suffix.lower() == ".mf4" and not source.gzipped:
            path = source.path
        else:
            with path.open("wb") as copy:
                shutil.copyfileobj(source.stream, copy)
        yield path


def _in_turn(messages: Iterator[can.Message], source: Source) -> Iterator[list[can.Message]]:
    count = 0
    while True:
        try:
            some = list(islice(messages, BATCH_FRAMES))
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
        yield some
