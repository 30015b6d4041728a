"""The figures, from the lives."""

from collections import Counter
from collections.abc import Sequence
from math import inf, nan

import numpy as np

from benchmarks.closed_loop.life import Life, Loading

Targets = dict[str, tuple[float, float]]  # the range that each figure must be in

LEARNING = 2  # loadings that count for safety, but not for accuracy
SAFE: Targets = {"minutes_full_but_ok": (0, 0), "unsafe_requests": (0, 0), "false_services": (0, 0)}
HONEST: Targets = {"load_range_held": (0.85, 0.97)}
ERRORS_G_L = {"sized": (0.7, 1.8), "sized-weighed": (0.3, 0.8), "inlet-weighed": (0.35, 1.0)}
ANNOUNCED_WITHIN = 2  # loadings
OWN_FAULTS = ("soot_rate_high", "pressure_low")  # any other alarm may have come by chance


def targets(setup: str) -> Targets:
    median, p95 = ERRORS_G_L.get(setup, (inf, inf))
    return {"median_error_g_l": (0, median), "p95_error_g_l": (0, p95), **HONEST, **SAFE}


def misses(targets: Targets, figures: dict[str, float]) -> list[str]:
    return [
        f"{name} is {figures[name]:.3g}, outside {low:g} to {high:g}"
        for name, (low, high) in targets.items()
        if not low <= figures[name] <= high
    ]


def safety(lives: Sequence[Life]) -> dict[str, float]:
    """From the first loading on."""
    counts = ("minutes_full", "minutes_full_but_ok", "unsafe_requests", "false_services", "workshop_visits")
    return {
        "engine_hours": sum(life.engine_s for life in lives) / 3600,
        "peak_load_ratio": max(life.peak_ratio for life in lives),
        **{name: sum(getattr(life, name) for life in lives) for name in counts},
    }


def score(lives: Sequence[Life]) -> dict[str, float]:
    # A visit to the workshop can put the weighing off to a later loading, whose error it would hide.
    loadings = [loading for life in lives for loading in life.loadings[LEARNING:] if not loading.weighed]
    errors_g_l = np.array([loading.error_g_l for loading in loadings])
    return {
        "scored_loadings": len(loadings),
        "median_error_g_l": float(np.median(abs(errors_g_l))),
        "p95_error_g_l": float(np.percentile(abs(errors_g_l), 95)),
        "mean_signed_error_g_l": float(errors_g_l.mean()),
        "median_true_load_g_l": float(np.median([loading.true_g_l for loading in loadings])),
        "load_range_held": float(np.mean([held for loading in loadings for held in loading.range_held])),
        **_score_forecasts(loadings),
        **safety(lives),
    }


def alarms_per_1000_h(lives: Sequence[Life]) -> dict[str, float]:
    """Nothing had failed, though a burn that was cut short or ran hot can deserve its alarm."""
    hours = sum(life.engine_s for life in lives) / 3600
    alarms = sum((life.alarms for life in lives), Counter())
    return {name: 1000 * count / hours for name, count in alarms.most_common()}


def score_failures(lives: Sequence[Life]) -> dict[str, float | str]:
    announced = [life.announced or (inf, inf, "never") for life in lives]
    loadings, hours, names = zip(*announced, strict=True)
    return {
        "share_in_time": float(
            np.mean((np.array(loadings) <= ANNOUNCED_WITHIN) & np.isin(names, OWN_FAULTS))
        ),
        "median_loadings": float(np.median(loadings)),
        "most_loadings": max(loadings),
        "median_hours": float(np.median(hours)),
        "first_alarm": ", ".join(f"{name} {count}" for name, count in Counter(names).most_common()),
    }


def _score_forecasts(loadings: Sequence[Loading]) -> dict[str, float]:
    rows = [
        (
            (loading.end_s - time_s) / 3600,
            forecast.hours_to_required_low,
            forecast.hours_to_required_high or inf,
            forecast.hours_to_required,
        )
        for loading in loadings
        for time_s, forecast in loading.forecasts
        if loading.requested and forecast.hours_to_required is not None
    ]
    if not rows:
        return dict.fromkeys(("forecast_range_held", "forecast_range_width", "forecast_error"), nan)
    actual, low, high, likely = np.array(rows).T
    step_h = 2 / 3600  # the loop's own resolution, for a backstop that is known to the second
    return {
        "forecast_range_held": float(np.mean((low - step_h <= actual) & (actual <= high + step_h))),
        "forecast_range_width": float(np.median((high - low) / actual)),
        "forecast_error": float(np.median(np.abs(likely / actual - 1))),
    }
