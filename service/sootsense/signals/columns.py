"""Takes many rows of a table at once, by running the signal table's own rules on whole columns.

That works for a steady stretch: its rows come evenly, bring the same signals, and take the same branch of
every rule. Any other row goes through `SignalTable.update`.
"""

from collections.abc import Sequence
from math import inf
from typing import Any, Final

import numpy as np

from sootsense.signals.feed import Feed
from sootsense.signals.resampler import Floats
from sootsense.signals.table import PERIOD_KEPT, RUNNING_RPM, Signal, SignalTable

# Of a feed's period. Between rows that come within these, no value goes stale or is overdue.
EVEN_STEPS: Final = (0.6, 1.45)


class UnsteadyError(Exception):
    def __init__(self, rows: int) -> None:
        self.rows = rows  # that may yet be steady, from the first on


class Column(np.ndarray[Any, Any]):
    """It can stand for a number in an `if`, as long as all its rows agree."""

    def __bool__(self) -> bool:
        if first_other := int(np.argmax(np.asarray(self) != self[0])):
            raise UnsteadyError(first_other)
        return bool(self[0])


class _ColumnTable(SignalTable):
    """A copy of a table, whose values may be columns."""

    def __init__(self, table: SignalTable) -> None:
        super().__init__(None, table.displacement_l)
        self.columns: dict[str, Floats] = {}  # of the signals that were set
        for name, signal in table.signals.items():
            copy = self[name]
            copy.value, copy.feed, copy.period_s = signal.value, signal.feed, signal.period_s
            copy.time_s, copy.fresh_until_s = signal.time_s, signal.fresh_until_s

    def _set(self, signal: Signal, feed: Feed, value: Any, time_s: float, fresh_until_s: float) -> None:
        _require(feed == signal.feed)
        signal.value, self.columns[feed.name] = value, np.array(value)


def update_steadily(
    table: SignalTable, times_s: Floats, feeds: Sequence[Feed], rows: Floats
) -> dict[Signal, Floats]:
    """Take the rows between the first, which `update` has just had, and the last, which it must have next.

    Returns the course of each signal that they set, from the first row on.
    Raises UnsteadyError, with nothing changed, unless all the rows are steady.
    """
    start_s, steps_s, (early, late) = float(times_s[0]), np.diff(times_s), EVEN_STEPS
    periodic = [feed for feed in feeds if feed.period_s < inf and table[feed.name].feed == feed]
    _require(all(table[feed.name].period_s > early * feed.period_s for feed in periodic))
    for period_s in {feed.period_s for feed in periodic}:
        _require(np.append(True, (early * period_s < steps_s) & (steps_s < late * period_s)))

    twin = _ColumnTable(table)
    for values in (np.vstack([rows[:1], rows[:-1]]), rows):  # a rule may read what the row before left
        twin.columns.clear()
        twin.update(start_s, zip(feeds, np.ascontiguousarray(values.T).view(Column), strict=True))
    courses = {table[name]: column[:-1] for name, column in twin.columns.items()}
    _require(table.speed in courses and all(signal.time_s == start_s for signal in courses))
    _require((twin.speed.value >= RUNNING_RPM) == (table.speed.value >= RUNNING_RPM))
    # Any other signal is stale already, or never will be.
    _require(all(s in courses or not start_s <= s.fresh_until_s < inf for s in table.heard))

    for feed in periodic:
        if table[feed.name] in courses:
            _learn_period(table[feed.name], feed.period_s, steps_s[:-1])
    for signal, column in courses.items():
        column[0] = signal.value
        _pass_through(signal, column[1:], float(times_s[-2]))
    return courses


def _require(holds: Any) -> None:
    """For all the rows, or for each."""
    if not np.all(holds := np.asarray(holds)):
        raise UnsteadyError(int(np.argmin(holds)))


def _learn_period(signal: Signal, slowest_s: float, steps_s: Floats) -> None:
    """The moving average that `update` keeps, summed over the steps."""
    kept = PERIOD_KEPT ** np.arange(len(steps_s), -1.0, -1)
    early_s = (1 - PERIOD_KEPT) * kept[1:] @ np.maximum(slowest_s - steps_s, 0.0)
    signal.period_s = slowest_s - float(early_s + kept[0] * (slowest_s - signal.period_s))


def _pass_through(signal: Signal, values: Floats, end_s: float) -> None:
    signal.fresh_until_s += end_s - signal.time_s  # long enough for the last row, which sets it exactly
    signal.value, signal.time_s = float(values[-1]), end_s
    if not signal.is_assumed:
        signal.count, signal.total = signal.count + len(values), signal.total + float(values.sum())
        signal.low, signal.high = min(signal.low, float(values.min())), max(signal.high, float(values.max()))
