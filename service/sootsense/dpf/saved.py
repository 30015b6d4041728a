"""What the filter keeps across a restart. A field that is missing takes its default, so one can be added."""

from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Final, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from sootsense.dpf.diagnostics.state import DiagnosticsState
from sootsense.dpf.migration import from_format_1, from_format_2
from sootsense.dpf.observer.state import ObserverState
from sootsense.dpf.supervisor.base import SupervisorState
from sootsense.dpf.tuning import Amount, Tuning
from sootsense.errors import InputError
from sootsense.schema import explain

FORMAT_VERSION: Final = 3
MIGRATIONS: Final = {1: from_format_1, 2: from_format_2}

Blend = Annotated[float, Field(ge=0, le=100)]


@with_config(ConfigDict(extra="ignore", allow_inf_nan=False))
@dataclass(slots=True)
class Saved:
    format: Literal[3]
    observer: ObserverState
    supervisor: SupervisorState  # it holds the latch, so it has no default either
    diagnostics: DiagnosticsState = field(default_factory=DiagnosticsState)
    biodiesel_pct: Blend = 0.0
    configured_biodiesel_pct: Blend | None = None  # a new value in the configuration outranks a command
    faults: list[str] = field(default_factory=list)
    fault_timers_s: dict[str, Amount] = field(default_factory=dict)


def first_start() -> Saved:
    return Saved(FORMAT_VERSION, ObserverState(known=False, soot_g=0.0), SupervisorState())


@cache
def _adapter() -> TypeAdapter[Saved]:
    return TypeAdapter(Saved)


def restore(saved: dict[str, Any], tuning: Tuning) -> Saved:
    """Raises ValueError for state that is damaged."""
    if isinstance(version := saved.get("format"), int) and version > FORMAT_VERSION:
        raise InputError(f"the filter's state has format {version}, from a later release. Upgrade sootsense.")
    try:
        migrate = MIGRATIONS.get(saved.get("format", 0))
        return _adapter().validate_python(migrate(saved, tuning) if migrate else saved)
    except ValidationError as error:
        raise ValueError(f"the saved filter state is invalid: {explain(error)}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"the saved filter state is incomplete: {error!r}") from error


def dump(saved: Saved) -> dict[str, Any]:
    fields: dict[str, Any] = _adapter().dump_python(saved, mode="json")
    return fields
