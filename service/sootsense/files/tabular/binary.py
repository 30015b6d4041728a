"""Parquet, MATLAB and MDF files, whose columns already have names and types."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sootsense.errors import InputError
from sootsense.files.mdf import hush_destructor
from sootsense.files.tabular.sheet import MAX_BYTES, Cells, Sheet, from_numpy

log = logging.getLogger(__name__)

STALE_PERIODS = 10  # as on the bus: a channel that has been silent this long has no value
_MAX_MATRIX_COLUMNS = 256


def read_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        if 8 * file.metadata.num_rows * file.metadata.num_columns > 2 * MAX_BYTES:
            raise InputError(f"{path} has over {MAX_BYTES // 4:,} cells. Split it, or drop unused columns.")
        table = file.read()
    return Sheet(table.column_names, [""] * table.num_columns, table.column, 1 + np.arange(table.num_rows))


def read_matlab(path: Path) -> Sheet:
    """Each numeric vector is a column, also inside a struct. Column 2 of a matrix `data` is `data_2`."""
    from scipy.io import loadmat

    _check_size(path)
    try:
        with path.open("rb") as file:
            variables = loadmat(file, simplify_cells=True)
    except NotImplementedError as error:
        raise InputError(f"{path} is a version 7.3 MAT-file. Save it with save(..., '-v7').") from error
    vectors = dict(_vectors({k: v for k, v in variables.items() if not k.startswith("__")}))
    if not vectors:
        raise InputError(
            f"{path} has no numeric vectors. Save a MATLAB table with writetable(T, 'name.csv'), "
            "or as table2struct(T, 'ToScalar', true)."
        )
    lengths = Counter(map(len, vectors.values()))
    length = max(lengths, key=lambda length: length * lengths[length])
    if others := [name for name, values in vectors.items() if len(values) != length]:
        log.warning("%s: left out %.200s, not having %d rows like the rest.", path, ", ".join(others), length)
    paths = [name for name in vectors if name not in others]
    leaves = [name.rpartition(".")[2] for name in paths]
    names = leaves if len(set(leaves)) == len(leaves) else paths

    def cells(index: int) -> Cells:
        return from_numpy(vectors[paths[index]].astype(np.float64))

    return Sheet(names, [""] * len(names), cells, 1 + np.arange(length))


def _vectors(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _vectors(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1:
            if value.ndim == 1:
                yield prefix + name, value
            elif value.ndim == 2 and min(value.shape) <= _MAX_MATRIX_COLUMNS:
                columns = value.T if len(value) >= value.shape[1] else value
                yield from ((f"{prefix}{name}_{n}", column) for n, column in enumerate(columns, 1))


def read_measurement(path: Path) -> Sheet:
    """MDF channels, on the clock of the group with the most samples. Slower channels hold their value."""
    from asammdf import MDF

    _check_size(path)
    hush_destructor()
    with path.open("rb") as file, MDF(file) as mdf:
        if any(name.startswith("CAN_DataFrame") for name in mdf.channels_db):
            raise InputError(f"{path} holds CAN frames. Decode it into a table with `sootsense record`.")
        places = [
            (None, group_index, index)
            for group_index, group in enumerate(mdf.groups)
            for index in range(len(group.channels))
            if index != mdf.masters_db.get(group_index) and group.channel_group.cycles_nr
        ]
        selected = mdf.select(places, copy_master=False, ignore_value2text_conversions=True, validate=True)
    signals = [s for s in selected if s.samples.ndim == 1 and s.samples.dtype.kind in "biuf" and len(s)]
    if not signals:
        raise InputError(f"{path} has no numeric channels. Export the measured signals again.")
    time_s = max((signal.timestamps for signal in signals), key=len).astype(np.float64)

    def cells(index: int) -> Cells:
        return from_numpy(_held(signals[index - 1], time_s) if index else time_s)

    names, units = ["time_s", *(s.name for s in signals)], ["s", *(s.unit for s in signals)]
    if "time_s" in names[1:]:  # a table that was converted with its own time column
        names[0] = "master_time_s"
    return Sheet(names, units, cells, 1 + np.arange(len(time_s)), row_word="sample")


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GB. Split it, or drop unused channels.")


def _held(signal: Any, time_s: Any) -> Any:
    period_s = np.median(np.diff(signal.timestamps)) if len(signal) > 1 else np.inf
    latest = np.maximum(np.searchsorted(signal.timestamps, time_s + 1e-9, side="right") - 1, 0)
    age_s = time_s - signal.timestamps[latest]
    fresh = (age_s >= -period_s) & (age_s <= STALE_PERIODS * period_s)
    return np.where(fresh, signal.samples[latest].astype(np.float64), np.nan)
