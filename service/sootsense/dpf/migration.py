"""Reads the filter's state as earlier formats saved it."""

from math import hypot, log, sqrt
from typing import Any, Final

import numpy as np

from sootsense.dpf.diagnostics.regeneration import PAUSE_S, SHORTEST_S
from sootsense.dpf.observer import states as s
from sootsense.dpf.tuning import Tuning

LOAD, GAIN, ACTIVE, PASSIVE, ASH = range(5)  # format 1's states
WALL_SIGMA: Final = 0.3  # format 1 did not follow the wall's pores


def from_format_1(old: dict[str, Any], tuning: Tuning) -> dict[str, Any]:
    same_model = old["model_key"].endswith(f" {tuning.model.digest if tuning.model else ''}")
    return {
        "format": 3,
        "observer": _observer(old["estimator"], old["episode"], same_model, tuning),
        "supervisor": _supervisor(old, tuning),
        "diagnostics": _diagnostics(old),
        **{key: old[key] for key in ("biodiesel_pct", "configured_biodiesel_pct", "faults")},
    }


def from_format_2(old: dict[str, Any], tuning: Tuning) -> dict[str, Any]:
    """It held the gain itself, not its logarithm, and a second Kalman filter in the sentinel's place."""
    observer = {key: value for key, value in old["observer"].items() if key != "sentinel"}
    for key in ("main", "before_weighing"):
        if packed := observer.get(key):
            observer[key] = packed | {"states": dict(map(_with_log_gain, packed["states"].items()))}
    settled = dict(observer.get("settled_gain", {}))
    if "gain" in settled:
        settled[s.NAMES[s.GAIN]] = log(settled.pop("gain"))
    return old | {"format": 3, "observer": observer | {"settled_gain": settled}}


def _with_log_gain(state: tuple[str, list[float]]) -> tuple[str, list[float]]:
    name, (mean, sigma) = state
    return (s.NAMES[s.GAIN], [log(mean), sigma / mean]) if name == "gain" else state


def _observer(
    old: dict[str, Any], episode: dict[str, Any] | None, same_model: bool, tuning: Tuning
) -> dict[str, Any]:
    belief = old["belief"]
    mean, covariance, row = (
        belief["mean"],
        np.array(belief["covariance"], dtype=float),
        np.array(belief["row"]),
    )
    sigma_g = hypot(sqrt(max(row @ covariance[:4, :4] @ row, 0.0)), belief["loose_g"])
    states = {
        s.NAMES[s.LOAD]: (0.0, sigma_g / tuning.limit_g),
        s.NAMES[s.WALL]: (1.0 if mean[LOAD] else 0.0, WALL_SIGMA),
        s.NAMES[s.ASH]: (-log(1 - min(mean[ASH], 0.99)), sqrt(abs(covariance[ASH, ASH]))),
    }
    learned = {s.ACTIVE: ACTIVE, s.NO2: PASSIVE}
    states |= {s.NAMES[new]: (mean[k], sqrt(abs(covariance[k, k]))) for new, k in learned.items() if mean[k]}
    if same_model and mean[GAIN]:
        states[s.NAMES[s.GAIN]] = (mean[GAIN], sqrt(abs(covariance[GAIN, GAIN])))
    account = {key: old[key] for key in ("open_loop_g", "guessed_g", "on_trust_g", "ledger")}
    if not same_model:
        account["ledger"] = {}
    return {
        "known": old["known"],
        "soot_g": mean[LOAD],
        "main": {"states": states},
        "account": account,
        "burner": {"heated_s": episode["heated_s"] if episode else 0.0},
        "pressure": {"settle_s": old["pressure"]["settle_s"]},
        "ecu": {key: old["ecu"][key] for key in ("used_g", "since_regen_s", "regenerated")},
    }


def _supervisor(old: dict[str, Any], tuning: Tuning) -> dict[str, Any]:
    episode, latched_g = old["episode"], None
    if episode:
        started = episode["duration_s"] >= SHORTEST_S["status"]
        ended_s = episode["ended_s"] if episode["ended_s"] >= PAUSE_S else 0.0
        episode = episode | {
            "ecu_before": episode["witnesses"].get("ecu") or None,
            "started": started,
            "ended_s": ended_s,
        }
    if old["latched"]:  # the load that did it is not known, so the present limit is taken to be right
        latched_g = max(
            old["estimator"]["belief"]["mean"][LOAD], tuning.settings.service_ratio * tuning.limit_g
        )
    ecu = old["ecu"] | {"gave_load": old["ecu"]["ratio"] is not None or old["ecu"]["soot_g"] is not None}
    return {
        **{key: old[key] for key in ("level", "history", "backstops", "ash", "forecaster")},
        **{"latched_g": latched_g, "basis": old["model_key"], "requester": old["supervisor"]},
        **{"episode": episode, "ecu": ecu},
    }


def _diagnostics(old: dict[str, Any]) -> dict[str, Any]:
    gaps, checks, episode = old["gaps"], old["checks"], old["episode"]
    monitors = {
        stem: {
            "heard": stem == "temperature" and still["value"] is not None,
            "detector": {
                **{"value": still["value"], "still_s": still["seconds"]},
                **{"least_effort": still["least"], "most_effort": still["most"]},
            },
        }
        for stem, still in ((stem, checks[stem]) for stem in ("temperature", "pressure"))
    }
    regeneration = {}
    if episode and episode["ended_s"] < PAUSE_S:
        seconds = episode["duration_s"]
        regeneration = {
            "sign": episode["learned_from"],
            "duration_s": seconds,
            "unbroken_s": seconds,
            "vouched": True,
        }
    # Format 1 had already counted what it bridged of an open silence.
    silence = {"seconds": gaps["silent_s"], "doubtful_s": gaps["doubtful_s"]}
    return {
        "monitors": monitors,
        "work": {"started": checks["effort"] is not None, "lagged": checks["effort"] or 0.0},
        "gaps": gaps | {"silence": silence},
        "bed": old["bed"],
        "regeneration": regeneration,
    }
