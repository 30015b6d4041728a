"""Signals and events as a person reads them."""

from collections.abc import Mapping
from typing import Any, Final

from sootsense.reports.cells import format_cell
from sootsense.reports.charts import time_unit
from sootsense.signals.conversion import split_name, unit_of

SIGNALS: Final = {
    "speed_rpm": "Engine speed",
    "torque_pct": "Torque, as a share of the reference",
    "filter_dp_kpa": "Back pressure",
    "filter_temp_c": "Filter inlet temperature",
    "filter_outlet_temp_c": "Filter outlet temperature",
    "coolant_c": "Coolant temperature",
    "ecu_soot_pct": "ECU's soot load",
    "ecu_soot_g": "ECU's soot mass",
    "ecu_ash_pct": "ECU's ash load",
    "regen_active": "Regeneration flag",
    "regen_pending": "Regeneration pending",
    "regen_need": "Need for regeneration",
    "regen_inhibited": "Regeneration inhibited",
    "since_regen_s": "Time since regeneration",
    "engine_hours": "Engine hours",
}
SERVICE_ACTIONS: Final = {
    "weighed": "Weighed",
    "oven_burn": "Burned in an oven",
    "ash_cleaned": "Ash cleaned",
    "filter_replaced": "Filter replaced",
}


def signal_words(name: str) -> tuple[str, str]:
    """Its title and its unit."""
    unit = unit_of(name)
    stem = (split_name(name)[0] if unit else name).replace("_", " ")
    return SIGNALS.get(name, stem[:1].upper() + stem[1:]), unit.replace("l/h", "L/h")


def output_words(name: str, unit: str) -> tuple[str, str]:
    """A model's unit may be a name such as `opacity_pct`."""
    return signal_words(name)[0], unit_of(unit) or unit


def grams(soot_g: float | None) -> str:
    return "–" if soot_g is None else f"{format_cell(float(f'{soot_g:.3g}'))} g"


def duration(seconds: float) -> str:
    unit, unit_s = time_unit(seconds)
    return f"{seconds / unit_s:,.3g} {unit}"


def service_words(record: Mapping[str, Any]) -> str:
    """A `load_set` event in words, with the user's serial number and note."""
    action, before_g = record.get("action"), record.get("estimate_before_g")
    words = SERVICE_ACTIONS.get(str(action), "Load set by estimate" if record.get("estimate") else "Load set")
    if action == "weighed" or action not in SERVICE_ACTIONS:
        words += f": {grams(record.get('soot_g'))}"
    if before_g is not None:
        words += f" (the estimate was {grams(before_g)})"
    if serial := record.get("serial"):
        words += f", serial number {serial}"
    return f"{words}. {record['note']}" if record.get("note") else words


def event_words(kind: str, details: Mapping[str, Any]) -> str:
    match kind, details:
        case "load_set", _:
            return service_words(details)
        case "regeneration", {"outcome": outcome, "duration_s": duration_s}:
            before_g, after_g = details.get("soot_before_g"), details.get("soot_after_g")
            loads = "" if before_g is None else f", from {grams(before_g)} to {grams(after_g)}"
            return f"Regeneration {outcome} after {duration_s / 60:.0f} min{loads}"
        case "regeneration_started", _:
            return "Regeneration started"
        case "level", {"level": level}:
            return f"The level became {level}"
        case "request", {"request": asked}:
            return ("Regeneration requested" if asked else "Request ended") + (
                f": {details['cause']}" if details.get("cause") else ""
            )
        case "fault" | "fault_cleared", {"reason": reason}:
            return f"{'Fault' if kind == 'fault' else 'Fault cleared'}: {reason}"
        case "fuel_set", {"biodiesel_pct": blend_pct}:
            return f"Fuel set to {blend_pct:g} % biodiesel"
        case "inhibit_set", {"inhibited": inhibited}:
            return "Regeneration inhibited" if inhibited else "Regeneration allowed again"
    facts = [
        f"{key.replace('_', ' ')} {format_cell(value)}"
        for key, value in details.items()
        if key not in ("id", "type", "time") and isinstance(value, str | int | float)
    ]
    return kind.replace("_", " ").capitalize() + (f": {', '.join(facts)}" if facts else "")
