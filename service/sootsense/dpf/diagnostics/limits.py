"""The filter's limits of heat and back pressure."""

from collections.abc import Mapping
from typing import Final

from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.settings import FilterSettings

COOLED_K: Final = 50.0


class Limits:
    """Judged on raw readings, running or not, since a doubtful high reading is no reason to carry on."""

    def __init__(self, settings: FilterSettings, journal: Journal) -> None:
        self._over_c, self._journal = settings.over_temp_c, journal
        self._warning_kpa, self._alarm_kpa = settings.back_pressure_kpa

    def watch(self, signals: Mapping[str, float], duration_s: float) -> None:
        journal = self._journal
        was_hot = "over_temperature" in journal.faults
        over_c = self._over_c - COOLED_K if was_hot else self._over_c
        hot = (
            signals.get("filter_temp_c", 0.0) >= over_c or signals.get("filter_outlet_temp_c", 0.0) >= over_c
        )
        if hot != was_hot:
            journal.watch("over_temperature", hot)
        dp_kpa = signals.get("filter_dp_kpa", 0.0)
        if dp_kpa >= self._warning_kpa or "back_pressure_warning" in journal.open:
            journal.watch("back_pressure_warning", dp_kpa >= self._warning_kpa, duration_s)
        if dp_kpa >= self._alarm_kpa or "back_pressure_high" in journal.open:
            journal.watch("back_pressure_high", dp_kpa >= self._alarm_kpa, duration_s)
