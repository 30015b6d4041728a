"""What a user must be told of a result that was accepted: each way in which it may read too clean."""

from collections.abc import Iterator, Sequence
from math import exp
from typing import Final

from sootsense.calibration.balance import run_balance
from sootsense.calibration.fit import ASSUMED, Result
from sootsense.calibration.runs import Run
from sootsense.dpf.calibration import Calibration
from sootsense.dpf.tuning import Tuning

NOTABLE_GUESSED: Final = 0.05  # of a run's soot
NOTABLE_BURNED: Final = 0.1  # of a weighed load
NOTABLE_MISS: Final = 0.1  # of a weighing
NOTABLE_FALL_SIGMAS: Final = 2.0  # of the gain that was in force


def cautions(
    runs: Sequence[Run], result: Result, base: Tuning, previous: Calibration | None
) -> Iterator[str]:
    new = result.calibration
    for run in runs:
        yield from (f"{run.name}: {warning}" for warning in run.warnings)
        if run.guessed_share > NOTABLE_GUESSED:
            yield (
                f"{run.name}: {run.guessed_share:.0%} of its soot is a guess for gaps. "
                "If the engine was stopped in them, the gain is too low by that much."
            )
        if (
            run.end_g
            and not result.fitted_hot_burning
            and (burned := _hot_burned(run, base, new)) > NOTABLE_BURNED
        ):
            yield (
                f"{run.name}: it ran hot enough to have burned {burned:.0%} of its soot, so the gain "
                "may be too low for cooler work. Log the pressure drop, or weigh on cool work."
            )
    for check in result.checks:
        if check.measured_g and check.after_g < (1 - NOTABLE_MISS) * check.measured_g:
            yield (
                f"{check.name}: the result reads {1 - check.after_g / check.measured_g:.0%} below this "
                "weighing. On such work, the request may come late."
            )
    before, after = (Tuning.of(base.settings, each, base.model) for each in (previous, new))
    if (share := _soot_scale(after) / _soot_scale(before)) < exp(-NOTABLE_FALL_SIGMAS * before.gain_sigma):
        yield (
            f"the sensor will count {1 - share:.0%} less soot than before. Check the grams, "
            "that no log is given twice, and that every regeneration shows in the logs."
        )
    if new.provenance[ASSUMED] and any(block.ecu_pct for run in runs for block in run.blocks):
        yield (
            f"the ECU's 100 % was taken to be {new.ecu_full_g:g} g, from the configuration. "
            "Calibrate again if you change filter.limit_g or filter.ecu_full_g."
        )
    elif previous and previous.ecu_full_g and not after.ecu_full_g:
        yield f"the ECU's scale of {previous.ecu_full_g:g} g was never weighed, and has been dropped."
    if previous and previous.pressure and not new.pressure:
        yield "the pressure law rested on an assumed scale for the ECU's load, and has been dropped."


def _hot_burned(run: Run, base: Tuning, calibration: Calibration) -> float:
    """The share of the weighed load that oxygen may have burned outside any regeneration."""
    tuning = Tuning.of(base.settings, calibration, base.model, base.wiring)
    kept_g, left_g = (
        run_balance(run, run.start_g or 0.0, tuning, oxygen=share).load_g[-1] for share in (0, 1)
    )
    return float(1 - left_g / kept_g) if kept_g else 0.0


def _soot_scale(tuning: Tuning) -> float:
    """Proportional to the soot that the sensor counts, with a model or without."""
    return (
        tuning.gain * tuning.fuel_factor(tuning.settings.biodiesel_pct) if tuning.model else tuning.blind_g_s
    )
