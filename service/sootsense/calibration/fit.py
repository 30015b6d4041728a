"""Solves the problem, and keeps only the values that the data really determine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot, log, sqrt
from typing import Any, Final

import numpy as np

from sootsense.calibration.bounds import absurdities
from sootsense.calibration.problem import WEIGHING_RATIO, Problem, Solution, Values, in_common
from sootsense.calibration.runs import Run
from sootsense.dpf.calibration import Calibration
from sootsense.dpf.tuning import FEEDS, FLOW_MEASURED, Tuning
from sootsense.errors import InputError

# A value is determined if its relative standard deviation is at most this.
LOOSEST: Final = {"gain": 0.2, "active": 0.3, "passive": 0.5, "pressure": 0.1, "ecu_scale": 0.15}
# What a value may be off by with another duty or another delivery of fuel, however well it fits these runs.
TRANSFER: Final = {"gain": 0.13, "active": 0.1, "passive": 0.2, "pressure": 0.01}
ECU_SCALE_SIGMA: Final = 0.05
MOST_GUESSED: Final = 0.25  # of a weighed run's soot
WORST_WEIGHING: Final = 0.35  # a larger miss means that the weighings contradict each other
WORST_ECU: Final = 0.2  # of the limit, RMS
WORST_ECU_SHARE: Final = 0.7  # of the load's own variation, all of which a stuck figure misses
WORST_SCATTER: Final = 0.25
PRESSURE_BLOCKS: Final = 20
PRESSURE_SPAN_RATIO: Final = 0.2  # of the limit
ASSUMED: Final = "ecu_full_g_assumed"  # in the provenance: it came from the configuration, not from a scale


@dataclass(frozen=True)
class Check:
    """One piece of evidence, and how the uncorrected load did against it before and after."""

    name: str
    measured_g: float | None  # None: the other two are RMS errors
    before_g: float
    after_g: float


@dataclass
class Result:
    calibration: Calibration
    fitted: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # what was left as it was, and why
    checks: list[Check] = field(default_factory=list)
    fitted_hot_burning: bool = False  # the pressure drop showed what hot work burned


def fit(runs: Sequence[Run], base: Tuning, previous: Calibration | None = None) -> Result:
    """`base` is the tuning of the configuration alone. Raises InputError if nothing can be determined."""
    problem = Problem(runs, base)
    _check_evidence(problem)
    refused: dict[str, str] = {}
    solution = _first_solution(problem)
    if problem.weighed and problem.has_ecu and (why := _ecu_objection(problem, solution.values)):
        refused["ecu_full_g"] = why
        problem = Problem([run for run in runs if run.end_g is not None], base, heed_ecu=False)
        solution = _first_solution(problem)
    names = solution.names
    problem.use_pressure(solution.values)
    if (why := _pressure_objection(problem, solution.values)) is None:
        joint = problem.solve(names, solution.values)
        why = _pressure_objection(problem, joint.values, strict=True)
        solution = solution if why else joint
    if why:
        refused["pressure"] = why
        problem.use_pressure(None)

    sigmas: Values = {
        name: solution.sigma({name: 1.0}) for name in ("gain", "passive", "ecu_scale") if name in names
    }
    if "active" in names:
        sigmas["active"] = _burn_sigma(problem, solution)
    loose = {name for name, sigma in sigmas.items() if sigma > LOOSEST[name]}
    absurd = absurdities(problem, solution.values, names)
    if "gain" in absurd:
        _weighing_misses(problem, in_common(solution.values))  # a contradiction is the better explanation
        raise InputError(f"nothing was calibrated: {absurd['gain']}.")
    loose |= absurd.keys()
    refused |= _objections(problem, names, loose) | absurd
    # What cannot be determined goes back to its starting value, and the rest are fitted around it.
    held = (loose - {"gain", "ecu_scale"}) | ({"light_off"} if "active" in loose else set())
    values = (
        problem.solve([n for n in names if n not in held], solution.values).values
        if held
        else solution.values
    )

    nothing_left = "gain" in loose and (problem.weighed or not {"active", "pressure"} - refused.keys())
    if nothing_left and absurd:
        raise InputError(f"nothing was calibrated: {'; and '.join([*absurd.values(), refused['gain']])}.")
    parts = _parts(problem, values, {n: s for n, s in sigmas.items() if n not in loose}, refused)
    if nothing_left:
        raise InputError(f"nothing was calibrated: {refused['gain']}.")
    if previous and previous.active and "active" in refused:
        parts.pop("active", None)
    calibration = _laid_over(previous, parts, problem)
    checks = _compare(problem, in_common(values), previous, calibration)
    return Result(calibration, list(parts), refused, checks, "oxygen" in names and "pressure" not in refused)


def weighed_ecu_full_g(calibration: Calibration | None) -> float | None:
    """Only a weighed scale outlives its calibration. An assumed one must follow the configuration."""
    return calibration.ecu_full_g if calibration and not calibration.provenance.get(ASSUMED) else None


def _laid_over(previous: Calibration | None, parts: dict[str, Any], problem: Problem) -> Calibration:
    known_g = weighed_ecu_full_g(previous)
    full_g = parts.get("ecu_full_g", known_g)
    kept = previous.model_dump() if previous else {}
    in_force_g = problem.base.settings.ecu_full_g or full_g
    if previous and previous.provenance.get(ASSUMED) and in_force_g != previous.ecu_full_g:
        kept["pressure"] = None  # its grams rested on that assumption
    provenance: dict[str, Any] = {
        "runs": [run.name for run in problem.runs],
        "engine_hours": problem.running_h,
        ASSUMED: full_g != known_g and not problem.weighed,
    }
    if parts.keys() & {"gain", "pressure"}:
        provenance[FEEDS] = dict(problem.base.wiring.feeds)
        if any(block.seconds for run in problem.runs for block in run.blocks):
            measured_h = sum(run.measured_flow_s for run in problem.runs) / 3600
            provenance[FLOW_MEASURED] = measured_h > problem.running_h / 2
    elif previous:
        provenance |= {
            key: previous.provenance[key] for key in previous.provenance.keys() & {FEEDS, FLOW_MEASURED}
        }
    return Calibration.model_validate(kept | parts | {"ecu_full_g": full_g, "provenance": provenance})


def _check_evidence(problem: Problem) -> None:
    for run, ecu_g in zip(problem.runs, problem.ecu_g, strict=True):
        if not run.running_s:
            raise InputError(f"{run.name}: the engine never runs, so there is nothing to calibrate on.")
        if run.end_g is None and not np.isfinite(ecu_g).any():
            raise InputError(
                f"{run.name} has no soot load from the ECU, so nothing says what the load was. "
                "Weigh the filter before and after, and give --weighing LOG START_G END_G."
            )
        if run.end_g is not None and run.guessed_share > MOST_GUESSED:
            raise InputError(
                f"{run.name}: the model missed {run.guessed_share:.0%} of the soot in gaps. "
                "Record a loading with all its signals, from one weighing to the next."
            )


def _first_solution(problem: Problem) -> Solution:
    # A data-sheet model can be off many times, so the search starts from the ratio of the totals.
    weighed = [(run.end_g, run.soot_g) for run in problem.runs if run.end_g and run.soot_g]
    gain = log(sum(end_g for end_g, _ in weighed) / sum(soot_g for _, soot_g in weighed)) if weighed else 0.0
    # It starts with an early light-off, since one later than the logged regenerations gives no gradient.
    return problem.solve(problem.free_names(), {"gain": gain, "light_off": -0.5})


def _ecu_objection(problem: Problem, values: Values) -> str | None:
    """The ECU's many readings would outvote a weighing, though it is only another model."""
    balances = problem.balances(values, problem.calibration(values))
    pulls_down = any(
        run.end_g is not None and run.end_g - balance.load_g[-1] > 3 * problem.weighing_sigma_g(run)
        for run, balance in zip(problem.runs, balances, strict=True)
    )
    variation_g = float(np.std(np.concatenate([balance.load_g for balance in balances])))
    worst_g = min(WORST_ECU * problem.base.limit_g, WORST_ECU_SHARE * variation_g)
    if not pulls_down and _rms(problem.ecu_errors_g(values, balances)) <= worst_g:
        return None
    why = "the ECU's soot load contradicts the weighings, so it was left out"
    if problem.base.settings.ecu_full_g:
        why += ". The daemon still follows it by filter.ecu_full_g: remove that key, and calibrate again"
    return why


def _pressure_objection(problem: Problem, values: Values, strict: bool = False) -> str | None:
    if not any(block.pressure.seconds for run in problem.runs for block in run.blocks):
        return "it needs logs with pressure drop, temperature and flow"
    balances = problem.balances(values, problem.calibration(values))
    loads_g = problem.pressure_loads_g(balances)
    if len(loads_g) < PRESSURE_BLOCKS or np.ptp(loads_g) < PRESSURE_SPAN_RATIO * problem.base.limit_g:
        return "the logs must cover a rise of the load from under half of the limit to near it"
    law, _ = problem.fit_pressure(balances)
    if law.per_g <= 0 or (strict and (law.sigma > LOOSEST["pressure"] or law.scatter > WORST_SCATTER)):
        return "the pressure drop does not follow the load; check the sensor and its hoses"
    return None


def _burn_sigma(problem: Problem, solution: Solution) -> float:
    """Of the total exposure. A faster, later burn leaves the same load, so the two count as one."""

    def exposure(values: Values) -> float:
        return sum(float(b.active.sum()) for b in problem.balances(values, problem.calibration(values)))

    values, step = solution.values, 0.01
    total, later = exposure(values), exposure(values | {"light_off": values["light_off"] + step})
    if total < 0.1:
        return float("inf")
    return solution.sigma({"active": 1.0, "light_off": (later / total - 1) / step})


def _objections(problem: Problem, names: Sequence[str], loose: set[str]) -> dict[str, str]:
    why = {}
    if "gain" in loose:
        why["gain"] = (
            "too little of the weighed soot came from these runs; weigh after a longer loading"
            if problem.weighed
            else "the ECU's soot load rises too little to give the gain; log for longer, or weigh the filter"
        )
    if "active" not in names:
        why["active"] = "it needs a log of a regeneration"
    elif "active" in loose:
        why["active"] = "nothing says what the regenerations left; weigh the filter after one"
    if "passive" in loose or (problem.base.passive and "passive" not in names):
        why["passive"] = "it needs logs of both cool and hot running, with temperature"
    return why


def _parts(problem: Problem, values: Values, sigmas: Values, refused: dict[str, str]) -> dict[str, Any]:
    """The determined parts of the calibration, with their uncertainty."""
    found = problem.calibration(values)
    balances = problem.balances(values, found)
    misses = _weighing_misses(problem, in_common(values))
    if "gain" in sigmas:
        sigmas["gain"] = hypot(sigmas["gain"], sqrt(float(np.mean(np.square(misses or [0.0])))))
    parts: dict[str, Any] = {
        name: {**dict(part), "sigma": hypot(sigmas[name], TRANSFER[name])}
        for name in ("gain", "active", "passive")
        if name in sigmas and (part := getattr(found, name))
    }
    if "active" not in parts and problem.active.follows_temp:  # that much is known, if not the rate
        # A sensor beside the heater reads hotter than the bed, so heat alone earns no faster burn.
        rate_per_s = min(problem.active.rate_per_s, problem.base.active.rate_per_s)
        parts["active"] = dict(problem.active) | {"rate_per_s": rate_per_s}
    elif "active" in parts:
        parts["active"]["light_off_s"] = max(parts["active"]["light_off_s"], 0.0)
    if "gain" in sigmas:
        parts["soot_g_h"] = sum(float(balance.added_g.sum()) for balance in balances) / problem.running_h
    if "pressure" not in refused:
        law, _ = problem.fit_pressure(balances)
        # Near the limit the law is pinned by the weighings, and an error in its slope counts for little.
        anchor = WEIGHING_RATIO if problem.weighed else ECU_SCALE_SIGMA
        parts["pressure"] = {
            **dict(law),
            "sigma": hypot(law.sigma / 5, 1.5 * law.scatter, anchor, TRANSFER["pressure"]),
        }
    if problem.has_ecu and ("ecu_scale" in sigmas or "ecu_scale" not in values):
        error_g = _rms(problem.ecu_errors_g(values, balances))
        if error_g <= WORST_ECU * problem.base.limit_g:
            parts["ecu_full_g"] = found.ecu_full_g
        elif not problem.weighed:
            raise InputError(
                f"no gain and burn rate follow the ECU's soot load; the best is {error_g:.3g} g off, RMS. "
                "Check that the logs show each regeneration, by regen_active or temperature, in order."
            )
    return parts


def _weighing_misses(problem: Problem, values: Values) -> list[float]:
    """Relative errors of the fit. Raises InputError for one that no single gain can explain."""
    misses = []
    for run, balance in zip(problem.runs, problem.balances(values, problem.calibration(values)), strict=True):
        load_g = float(balance.load_g[-1])
        if run.end_g is None:
            continue
        misses.append((load_g - run.end_g) / max(run.end_g, problem.base.limit_g / 2))
        if abs(misses[-1]) > WORST_WEIGHING and abs(load_g - run.end_g) > 3 * problem.weighing_sigma_g(run):
            raise InputError(
                f"{run.name}: weighed {run.end_g:g} g, but the best fit gives {load_g:.3g} g. "
                "Check the weights, and that the log holds all the running and regenerations between them."
            )
    return misses


def _rms(errors: Sequence[Any]) -> float:
    return sqrt(float(np.mean(np.concatenate(errors) ** 2)))


def _compare(problem: Problem, values: Values, previous: Calibration | None, new: Calibration) -> list[Check]:
    before, after = problem.balances(values, previous), problem.balances(values, new)
    checks = [
        Check(run.name, run.end_g, float(old.load_g[-1]), float(now.load_g[-1]))
        for run, old, now in zip(problem.runs, before, after, strict=True)
        if run.end_g is not None
    ]
    if problem.has_ecu:
        errors_g = (_rms(problem.ecu_errors_g(values, balances)) for balances in (before, after))
        checks.append(Check("RMS error against the ECU's load", None, *errors_g))
    return checks
