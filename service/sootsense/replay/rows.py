"""Hands a table's rows to the core: a steady stretch whole, and any other row by itself."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from sootsense.sensor import SILENCE_STEPS, Sensor
from sootsense.signals.columns import UnsteadyError
from sootsense.signals.feed import Feed
from sootsense.signals.resampler import Floats

SHORTEST_STRETCH: Final = 30  # rows; fewer are cheaper one by one
LONGEST_STRETCH: Final = 2000
MOST_SAMPLES: Final = 30_000  # of a model in one stretch, which bounds the memory


def play_rows(sensor: Sensor, times_s: Floats, feeds: Sequence[Feed], rows: Floats) -> None:
    """An empty cell is NaN."""
    at, singly = 0, 1
    while at < len(rows):
        some = slice(at, at + singly)
        for time_s, values in zip(times_s[some].tolist(), rows[some].tolist(), strict=True):
            sensor.read(time_s, zip(feeds, values, strict=True))  # the signal table drops empty cells
        at += singly
        taken = _read_stretch(sensor, times_s[at - 1 :], feeds, rows[at - 1 :]) if at < len(rows) else 0
        # Each try costs as much as some thirty rows, so they grow rarer while they fail.
        at, singly = at + taken, 1 if taken else min(2 * singly + SHORTEST_STRETCH, LONGEST_STRETCH // 4)


def _read_stretch(sensor: Sensor, times_s: Floats, feeds: Sequence[Feed], rows: Floats) -> int:
    """The sensor has just read the first row. Returns how many more it took."""
    longest_s = min((MOST_SAMPLES * channel.period_s for channel in sensor.channels), default=np.inf)
    times_s, filled = times_s[:LONGEST_STRETCH], np.isfinite(rows[:LONGEST_STRETCH])
    is_alike = (filled == filled[0]).all(axis=1) & (times_s - times_s[0] < longest_s)
    is_alike[1:] &= np.diff(times_s) < SILENCE_STEPS
    count = len(times_s) if is_alike.all() else int(is_alike.argmin())
    present = [feed for feed, is_filled in zip(feeds, filled[0], strict=True) if is_filled]
    while count >= SHORTEST_STRETCH and times_s[0] == sensor.time_s:
        try:
            sensor.read_steadily(times_s[:count], present, rows[:count, filled[0]])
        except UnsteadyError as error:
            count = error.rows
        else:
            return count - 2
    return 0
