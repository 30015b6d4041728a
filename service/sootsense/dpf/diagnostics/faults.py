"""The table of faults, and the journal that debounces them and notes events."""

from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from sootsense.dpf.status import Event, Quality
from sootsense.dpf.tuning import Amount

GOOD, DEGRADED, POOR = Quality


class Fault(NamedTuple):
    words: str  # what sets it
    check: str  # what a person should look at
    set_s: float = 0.0  # how long its condition must hold; time without it counts back down
    clear_s: float = 0.0  # how long its condition must then be absent
    mode: str | None = None  # the only mode in which it exists
    quality: Quality = DEGRADED  # the best that the estimate can be while it lasts
    alarm: bool = True
    distrusts: str | None = None  # the input that is not used while it lasts
    serviced: bool = True  # setting the load clears it


def _input_faults(stem: str, thing: str, lost_s: float = 120.0) -> dict[str, Fault]:
    """The same three for every input."""
    wiring = "its wiring, and whatever sends it"
    return {
        f"{stem}_lost": Fault(f"{thing} has stopped arriving", wiring, lost_s, 5),
        f"{stem}_implausible": Fault(
            f"{thing} is out of range, erratic, or against the other signals",
            "its unit, its sensor and its connectors",
            10,
            900,
            distrusts=stem,
        ),
        f"{stem}_stuck": Fault(f"{thing} is stuck", wiring, distrusts=stem, serviced=False),
    }


# The gravest comes first, since the first gives the reason.
# fmt: off
FAULTS: Final[dict[str, Fault]] = {
    "over_temperature": Fault(
        "the filter is too hot", "the heater, and the filter for melting", quality=GOOD, serviced=False),
    "back_pressure_high": Fault(
        "the back pressure is too high", "the filter for soot or ash, and the hoses", 20, 300, quality=GOOD),
    "bus_silent": Fault(
        "other signals show that the engine runs, but its speed does not", "the bus's wiring", 60, 900,
        quality=POOR),
    "model_blind": Fault(
        "the engine runs but the model gives nothing", "the model's signals", 60, quality=POOR,
        serviced=False),
    "regeneration_stuck": Fault(
        "a regeneration never seems to end", "its status signal and the thermometer", quality=POOR),
    "flag_inverted": Fault(
        "the regeneration flag is on when the heater is off", "its polarity, and its mapping", mode="control",
        quality=POOR, distrusts="flag"),
    **_input_faults("temperature", "the inlet temperature"),
    **_input_faults("outlet_temperature", "the outlet temperature"),
    "request_timed_out": Fault(
        "the longest request did not burn the load down", "the heater and its controller", mode="control",
        quality=GOOD),
    "ineffective_regeneration": Fault(
        "the last regeneration barely lowered the load",
        "the heater, or min_burn_temp_c if the thermometer reads much less than the filter"),
    "repeated_aborts": Fault(
        "regenerations keep being cut short", "what stops the engine or the heater", quality=GOOD),
    "shrinking_intervals": Fault(
        "regenerations come much more often than before", "the injectors, and the filter for ash",
        mode="monitor", quality=GOOD),
    "back_pressure": Fault(
        "the back pressure is high right after a regeneration", "the filter for ash", mode="control",
        quality=GOOD),
    "ecu_silent": Fault(
        "the ECU has stopped giving its soot load", "whether it must be asked", 3600, mode="monitor",
        quality=POOR),
    "soot_rate_high": Fault(
        "the engine makes far more soot than it did", "the injectors, air filter, turbocharger and EGR",
        600, 3600, "control", GOOD),
    "pressure_missing": Fault(
        "there is no pressure drop under load", "the hoses, and the filter for cracks", 300, 60,
        distrusts="pressure"),
    "pressure_low": Fault(
        "the pressure drop is too low", "the hoses for leaks, and the filter for cracks", 180, 1200,
        "control"),
    "pressure_high": Fault(
        "the pressure drop was far above the estimate", "the hoses for a blockage, and the engine's smoke",
        180, 1200, "control"),
    **_input_faults("pressure", "the pressure drop"),
    "ecu_low": Fault(
        "the ECU's soot load is stuck, or far below the estimate",
        "that regen_active is mapped, and the ECU's own fault codes", 180, 300, "control"),
    "ecu_high": Fault(
        "the ECU's soot load was far above the estimate", "the engine's smoke, and ecu_full_g", 180, 300,
        "control"),
    **_input_faults("ecu", "the ECU's soot load", lost_s=300),
    "flag_missing": Fault(
        "a requested regeneration brought heat, but its flag stayed off", "its wiring, and its mapping",
        mode="control"),
    **_input_faults("flag", "the regeneration flag"),
    **_input_faults("flow", "the exhaust flow"),
    **_input_faults("speed", "the engine's speed"),
    **_input_faults("load", "the engine's load"),
    "signal_lost": Fault("a configured signal has stopped arriving", "`sootsense probe`", 300, 5),
    "ash_service": Fault(
        "the filter is due for ash cleaning", "the service record", quality=GOOD),
    "back_pressure_warning": Fault(
        "the back pressure is nearing its limit", "that regenerations complete", 20, 300, quality=GOOD,
        alarm=False),
}
# fmt: on
DISTRUSTING: Final = {
    stem: {name for name, fault in FAULTS.items() if fault.distrusts == stem}
    for stem in {fault.distrusts for fault in FAULTS.values()}
}


@dataclass(slots=True)
class Journal:
    faults: set[str] = field(default_factory=set)
    timers_s: dict[str, Amount] = field(default_factory=dict)  # towards setting a fault, or clearing it
    events: list[Event] = field(default_factory=list)
    # The faults that are set, or on their way. Of any other, nobody need report that it is absent.
    open: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.faults &= FAULTS.keys()  # another release may have saved others
        self.timers_s = {name: seconds for name, seconds in self.timers_s.items() if name in FAULTS}
        self.open = self.faults | self.timers_s.keys()

    def note(self, event_type: str, **details: Any) -> None:
        self.events.append(Event(event_type, details))

    def watch(self, name: str, present: bool, duration_s: float = 0.0) -> None:
        """Say whether a fault's condition held for this long. Time that nobody reports does not count."""
        is_set, timers_s = name in self.faults, self.timers_s
        if present != is_set:
            self.open.add(name)
            timers_s[name] = timers_s.get(name, 0.0) + duration_s
            if timers_s[name] >= (FAULTS[name].clear_s if is_set else FAULTS[name].set_s):
                self.set_fault(name, present)
        elif name in timers_s:
            timers_s[name] -= duration_s
            if is_set or timers_s[name] <= 0:
                self.set_fault(name, is_set)

    def set_fault(self, name: str, present: bool) -> None:
        """At once, with no debounce."""
        self.timers_s.pop(name, None)
        (self.open.add if present else self.open.discard)(name)
        if present != (name in self.faults):
            self.faults ^= {name}
            self.note("fault" if present else "fault_cleared", fault=name, reason=FAULTS[name].words)

    def enter_mode(self, mode: str) -> None:
        """Drop the faults that nothing in this mode would ever clear."""
        for name, fault in FAULTS.items():
            if fault.mode not in (None, mode):
                self.set_fault(name, False)

    def service(self) -> None:
        for name, fault in FAULTS.items():
            if fault.serviced:
                self.set_fault(name, False)

    def distrusts(self, stem: str) -> bool:
        return not self.faults.isdisjoint(DISTRUSTING[stem])

    def active(self) -> tuple[str, ...]:
        return tuple(name for name in FAULTS if name in self.faults) if self.faults else ()

    def take(self) -> list[Event]:
        events, self.events = self.events, []
        return events
