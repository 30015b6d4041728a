"""Reasons to regenerate that owe nothing to the model, and the ash that no regeneration removes."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Final

from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.tuning import Amount, Share, Tuning

HIGH_PRESSURE_S: Final = 30.0  # a shorter peak is a transient


@dataclass(slots=True)
class Backstops:
    """Counts since the last thorough regeneration or `set-load`."""

    hours: Amount = 0.0
    fuel_l: Amount = 0.0
    distance_km: Amount = 0.0
    high_pressure_s: Amount = 0.0
    unburned: Share = 1.0  # what all the attempts since then have left, by the burn law or a measurement
    asked: bool = False  # by a person

    def count(self, duration_s: float, signals: Mapping[str, float]) -> None:
        hours = duration_s / 3600
        self.hours += hours
        if "fuel_rate_l_h" in signals:
            self.fuel_l += max(signals["fuel_rate_l_h"], 0.0) * hours
        if "vehicle_speed_km_h" in signals:
            self.distance_km += abs(signals["vehicle_speed_km_h"]) * hours

    def count_unseen(self, duration_s: float) -> None:
        """At the mean fuel rate and speed so far."""
        growth = 1 + duration_s / 3600 / self.hours if self.hours else 1.0
        self.fuel_l *= growth
        self.distance_km *= growth
        self.hours += duration_s / 3600

    def watch_pressure(self, dp_kpa: float, duration_s: float, tuning: Tuning) -> None:
        """Once tripped it stays so, or it would come and go with the flow."""
        if dp_kpa >= tuning.settings.backstop_dp_kpa:
            self.high_pressure_s += duration_s
        elif 0.0 < self.high_pressure_s < HIGH_PRESSURE_S:
            self.high_pressure_s = max(self.high_pressure_s - duration_s / 10, 0.0)

    @property
    def pressure_is_high(self) -> bool:
        return self.high_pressure_s >= HIGH_PRESSURE_S

    def due(self, tuning: Tuning, calibrated: bool, heed_pressure: bool = True) -> str | None:
        """The first that has tripped, in words."""
        if self.asked:
            return "a person has asked for a regeneration"
        if heed_pressure and self.pressure_is_high:
            return "the back pressure is high"
        for count, most, words in self._counts(tuning, calibrated):
            if most is not None and count >= most:
                return words.format(most)
        return None

    def next_trips(self, tuning: Tuning, calibrated: bool) -> list[float]:
        """The hours, fuel, distance and seconds of high pressure at which each trips, if it has yet to."""
        trips = [
            most if most and count < most else inf for count, most, _ in self._counts(tuning, calibrated)
        ]
        return [*trips, inf if self.pressure_is_high else HIGH_PRESSURE_S]

    def hours_left(self, tuning: Tuning, calibrated: bool) -> float:
        """Until the first count trips, at the rates so far."""
        counts = self._counts(tuning, calibrated)
        left = [self.hours * (most / count - 1) for count, most, _ in counts if most and count]
        return max(min(left, default=counts[0][1] or 0.0), 0.0)

    def _counts(self, tuning: Tuning, calibrated: bool) -> tuple[tuple[float, float | None, str], ...]:
        settings = tuning.settings
        usual_h = settings.calibrated_backstop_hours if calibrated else settings.uncalibrated_backstop_hours
        return (
            (self.hours, settings.backstop_hours or usual_h, "{:g} engine hours since the last regeneration"),
            (self.fuel_l, settings.backstop_fuel_l, "{:g} L of fuel since the last regeneration"),
            (self.distance_km, settings.backstop_distance_km, "{:g} km since the last regeneration"),
        )


@dataclass(slots=True)
class Ash:
    """Ash comes from burned oil, so it is counted in engine hours unless the ECU has its own figure."""

    hours: Amount = 0.0
    ecu_pct: float | None = None

    def count(
        self, duration_s: float, signals: Mapping[str, float], tuning: Tuning, journal: Journal
    ) -> None:
        self.hours += duration_s / 3600
        self.ecu_pct = signals.get("ecu_ash_pct", self.ecu_pct)
        if (is_due := self.pct(tuning) >= 100.0) or "ash_service" in journal.open:
            journal.watch("ash_service", is_due)

    def pct(self, tuning: Tuning) -> float:
        return 100 * self.hours / tuning.settings.ash_service_hours if self.ecu_pct is None else self.ecu_pct
