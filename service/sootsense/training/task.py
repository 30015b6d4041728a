"""What a model is to do: which columns it reads, by which signal names, and what it estimates."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import ValidationError

from sootsense.errors import InputError
from sootsense.files.tables import Table
from sootsense.files.tabular.columns import key
from sootsense.model.spec import Input, ModelSpec
from sootsense.schema import explain
from sootsense.training.series import Recording, read_recording
from sootsense.units import SOOT_UNITS, Instrument

MAX_INPUTS = 64


@dataclass(frozen=True)
class Task:
    columns: tuple[str, ...]
    signals: tuple[str, ...]
    output: str
    unit: str = ""
    instrument: Instrument = field(default_factory=Instrument)

    @classmethod
    def parse(
        cls,
        inputs: str,
        output: str,
        unit: str = "",
        signals: Sequence[str] = (),
        path_length_m: float = 0.43,
        zero_offset: float = 0.0,
        forecast: bool = False,
    ) -> Self:
        """From the command line's text. A column with no mapping is bound by its own name, in lower case."""
        columns = tuple(filter(None, map(str.strip, inputs.split(","))))
        if not 1 <= len(columns) <= MAX_INPUTS:
            raise InputError(f"--inputs names {len(columns)} columns. Name 1 to {MAX_INPUTS}, with commas.")
        if output.strip() in columns and not forecast:
            raise _both(output)
        bound = [key(column) or column for column in columns]
        folded = [column.casefold() for column in columns]
        for mapping in filter(None, ",".join(signals).split(",")):
            column, _, signal = map(str.strip, mapping.rpartition("="))
            if not signal or column.casefold() not in folded:
                raise InputError(f"--signal {mapping}: write COLUMN=SIGNAL, with a column from --inputs.")
            bound[columns.index(column) if column in columns else folded.index(column.casefold())] = signal
        if twice := next((signal for signal in bound if bound.count(signal) > 1), None):
            raise InputError(f"two inputs are both the signal {twice!r}. Drop one, or rename it by --signal.")
        try:
            instrument = Instrument(path_length_m=path_length_m, zero_offset=zero_offset)
        except ValidationError as error:
            raise InputError(f"{explain(error)}. Check --path-length-m and --zero-offset.") from error
        # "FSN" or "mg/m³" would otherwise make a plain virtual sensor.
        plain = unicodedata.normalize("NFKC", unit).strip().lower().replace("^", "")
        task = cls(columns, tuple(bound), output.strip(), plain if plain in SOOT_UNITS else unit, instrument)
        task.spec([0.0] * len(columns), [0.0] * len(columns), kind="", period_s=None)  # before any long work
        return task

    @property
    def floor(self) -> float | None:
        """The least that the output can be, if it is soot."""
        return min(0.0, self.instrument.zero_offset) if self.unit in SOOT_UNITS else None

    def read(self, table: Table, timed: bool = True) -> Recording:
        """The columns to fit a model to."""
        keep_output_apart(table, self.columns, self.output)
        return read_recording(table, self.columns, self.output, timed)

    def spec(self, lows: Sequence[float], highs: Sequence[float], **fields: Any) -> ModelSpec:
        """The model's metadata, given each input's training range and the other fields."""
        try:
            inputs = tuple(
                Input(signal=signal, column=column, low=low, high=high)
                for signal, column, low, high in zip(self.signals, self.columns, lows, highs, strict=True)
            )
            return ModelSpec(
                inputs=inputs, output=self.output, unit=self.unit, instrument=self.instrument, **fields
            )
        except ValidationError as error:
            raise InputError(f"a model file cannot hold this: {explain(error)}.") from error


def keep_output_apart(table: Table, inputs: Sequence[str], output: str) -> None:
    """A table finds one column by many spellings, and a model that is given its output scores perfectly."""
    if table.name_of(output) in map(table.name_of, inputs):
        raise _both(output)


def _both(output: str) -> InputError:
    return InputError(f"{output!r} is both an input and the output. Take it out of --inputs.")
