"""Finds a table's time, in one column or several, and turns it into seconds."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from sootsense.errors import InputError
from sootsense.files.tabular.columns import Columns, key
from sootsense.files.tabular.layout import is_value
from sootsense.files.tabular.moments import DAY_S, elapsed_s, join_moments, split_moments
from sootsense.files.tabular.numbers import is_text, readings
from sootsense.files.tabular.sheet import CellError, Floats

UNITS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hours"), 3600.0),
    **dict.fromkeys(("d", "days"), float(DAY_S)),
}
# In order of preference. Each may be followed by a unit.
TIME_NAMES = (
    *("time", "timestamp", "timestamps", "time_stamp", "datetime", "date_time", "elapsed_time", "elapsed"),
    *("time_elapsed", "test_time", "rel_time", "relative_time", "recorder_time", "unix_time", "epoch"),
    *("zeit", "temps", "tiempo", "uhrzeit", "time_of_day", "utc", "tout", "t", "date", "datum"),
)
BARE_UNITS = ("seconds", "secs", "sec", "milliseconds", "millis", "ms")
CALENDAR = {"year": 0, "month": 0, "day": DAY_S, "hour": 3600, "minute": 60, "second": 1}
_DATE_NAMES = ("date", "datum")
_ZONES = ("utc", "local", "iso")
_EPOCH_S = (9e8, 4e9)  # Unix time from 1998 to 2096
_SPREADSHEET_DAYS = (36_526, 60_000)  # 2000 to 2064


def find_time(table: Columns) -> tuple[str, ...]:
    """The names of the columns that hold the time; none if the table has no time."""
    found = []
    for name in table.names:
        stem, unit = _stem_and_unit(table, name)
        if stem in TIME_NAMES and not _is_temperature(table, name, stem, unit):
            found.append((unit != "s", TIME_NAMES.index(stem), name))
    if found:
        name = min(found)[2]
        if key(name) in _DATE_NAMES and table.has("hour"):
            return (name, *(table.name_of(part) for part in ("hour", "minute", "second") if table.has(part)))
        dates = [other for *_, other in found if key(other) in _DATE_NAMES and other != name]
        return (dates[0], name) if dates and _holds_moments(table, name) else (name,)
    if all(table.has(part) for part in ("year", "month", "day")):
        return tuple(table.name_of(part) for part in CALENDAR if table.has(part))
    named = [name for name in table.names if key(name) in BARE_UNITS]
    return tuple(named[:1] or [name for name in table.names[:2] if _holds_moments(table, name)])


def read_time_s(table: Columns) -> Floats:
    names = find_time(table)
    if not names:
        raise InputError(
            f"{table.path} has no time column. Name one time_s, time_ms or timestamp.\n"
            f"Its columns: {table.listing()}"
        )
    with table.locating(names[-1]):
        time_s = _read(table, names)
        if (empty := np.isnan(time_s)).any():
            raise CellError(int(empty.argmax()), "the time is missing. Fill it in, or delete the row")
        if (back := np.diff(time_s) < 0).any():
            row = int(back.argmax()) + 1
            step_s = time_s[row - 1] - time_s[row]
            remedy = "Sort the rows by time, or put each recording in its own file"
            raise CellError(row, f"the time goes back by {step_s:g} s. {remedy}")
    return time_s


def _read(table: Columns, names: tuple[str, ...]) -> Floats:
    if len(names) > 1 and not _holds_moments(table, names[1]):
        return _from_calendar(table, names)
    if len(names) == 2:
        with table.locating(names[0]):
            days, _ = split_moments(table.cells(names[0]))
        return join_moments(days, split_moments(table.cells(names[1]), dated=True)[1])
    (name,) = names
    if _holds_moments(table, name):
        return elapsed_s(table.cells(name))
    values = table.column(name)
    stem, unit = _stem_and_unit(table, name)
    if unit and unit not in (*UNITS_S, *_ZONES):
        raise CellError(0, f"the unit {unit!r} is not known. Give the time in s, ms, us, min or h")
    unit_s = UNITS_S.get(unit) or UNITS_S.get(stem) or _unit_from_size(values, stem)
    if unit_s == DAY_S:
        return np.asarray(np.round((values - values[0]) * DAY_S, 3))
    return values * unit_s if unit_s >= 1 else values / round(1 / unit_s)


def _stem_and_unit(table: Columns, name: str) -> tuple[str, str]:
    spelt = key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    stem, _, last = spelt.rpartition("_")
    if stem and (last in UNITS_S or last in _ZONES):
        return stem.removesuffix("_in"), last
    return key(re.sub(r"[\[(].*", "", name)), key(table.units[name])


def _is_temperature(table: Columns, name: str, stem: str, unit: str) -> bool:
    """`t` and MATLAB's `tout` are times, but `T`, `Tout`, `T_s` and `T_min` need more to show it."""
    if stem not in ("t", "tout"):
        return False
    if name.startswith("t"):
        return bool(unit) and unit not in UNITS_S
    return key(table.units[name]) not in UNITS_S and unit not in ("sec", "ms", "us", "ns")


def _holds_moments(table: Columns, name: str) -> bool:
    with suppress(InputError):  # two columns of one name are refused when they are read
        cells = table.cells(name)
        if not is_text(cells):
            return bool(pa.types.is_temporal(cells.type))
        texts = [text.strip() for text in cells[:100].to_pylist() if text]
        return any(is_value(text) and not readings(text) for text in texts)
    return False


def _unit_from_size(values: Floats, stem: str) -> float:
    """Bare numbers are seconds, unless they look as much like milliseconds or a spreadsheet's days."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return 1.0
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if _EPOCH_S[0] < known[0] * unit_s < _EPOCH_S[1]:
            return unit_s
    step = float(np.median(np.diff(known)))
    if _SPREADSHEET_DAYS[0] < known[0] < _SPREADSHEET_DAYS[1] and (step < 0.05 or stem.startswith("dat")):
        if stem.startswith("dat"):
            return DAY_S
        remedy = "Format them as dates, or name the column time_d or time_s"
        raise CellError(0, f"{known[0]:.10g} could be a spreadsheet's date or seconds. {remedy}")
    if step >= 10:
        remedy = "Name the column time_s or time_ms"
        raise CellError(0, f"steps of {step:g} could be seconds or milliseconds. {remedy}")
    return 1.0


def _from_calendar(table: Columns, names: tuple[str, ...]) -> Floats:
    """From a year and a month, or a date, and then columns of days, hours and so on."""
    if key(names[0]) in _DATE_NAMES:
        time_s = _read(table, names[:1])
    else:
        months = 12 * (table.column("year") - 1970) + table.column("month") - 1
        first_day = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
        time_s = np.where(np.isnan(months), np.nan, first_day * DAY_S)
    for part, unit_s in CALENDAR.items():
        if unit_s and table.has(part) and table.name_of(part) in names:
            time_s += unit_s * table.column(part)
    time_s -= time_s[0]
    return time_s
