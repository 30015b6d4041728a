"""What has been learned, and in words how far that has come."""

from math import exp, hypot
from typing import Final

from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Array, Ekf
from sootsense.dpf.observer.estimate import Knowledge
from sootsense.dpf.observer.learner import Learner
from sootsense.dpf.observer.priors import Priors
from sootsense.dpf.observer.state import ObserverState
from sootsense.dpf.observer.transition import gain_of, gain_slopes
from sootsense.dpf.status import Learned

# Standard deviations of the grams, relative.
CALIBRATED_SIGMA: Final = 0.22
WELL_SIGMA: Final = 0.12
UNMODELLED_SIGMA: Final = 0.03  # of a load from the pressure drop: what no state stands for


def knowledge_of(learner: Learner, state: ObserverState, priors: Priors, journal: Journal) -> Knowledge:
    main, tuning = learner.main, priors.tuning
    by_pressure = state.has_pressure and state.pressure.is_used(journal)
    by_ecu = state.ecu.is_used(tuning, journal)
    slopes = gain_slopes(learner.duty)
    gain, gain_sigma = tuning.gain * float(gain_of(main.x, learner.duty)), main.sigma_along(slopes)
    slopes[s.CAKE] = by_pressure
    sigma = _grams_sigma(main, learner.usual_duty, by_pressure)
    has_learned = bool(state.weighings or state.pressure.proven or by_ecu) and sigma <= CALIBRATED_SIGMA
    return Knowledge(
        gain=gain,
        mean_gain=tuning.gain * float(gain_of(main.x, learner.usual_duty)),
        gain_sigma=gain_sigma,
        rate_sigma=main.sigma_along(slopes),
        grams_sigma=sigma,
        measured=by_pressure or by_ecu,
        by_pressure=by_pressure,
        calibrated=has_learned or (tuning.calibrated and not state.stale),
        words=_in_words(sigma, state, priors, by_pressure, by_ecu),
        learned=_learned(main, priors, (gain, gain * gain_sigma), by_pressure),
    )


def _grams_sigma(ekf: Ekf, duty: Array, by_pressure: bool) -> float:
    """Of a whole loading, relative: by the model, or by the pressure law if that is better."""
    of_gain = gain_slopes(duty)
    of_gain[s.DRIFT] = 0.0
    sigma = ekf.sigma_along(of_gain)
    if not by_pressure:
        return sigma
    of_law = s.along({s.CAKE: 1})
    of_law[s.FLOW_SHAPE] = duty
    return hypot(min(sigma, ekf.sigma_along(of_law)), UNMODELLED_SIGMA)


def _learned(ekf: Ekf, priors: Priors, gain: tuple[float, float], by_pressure: bool) -> dict[str, Learned]:
    def factor(start: float, state: int) -> tuple[float, float]:
        value = start * exp(ekf.x[state])
        return value, value * ekf.sigma(state)

    values = {"gain": gain, "burn_rate_per_s": factor(priors.tuning.active.rate_per_s, s.ACTIVE)}
    if by_pressure:
        values |= {
            "pressure_per_g": factor(priors.law.per_g, s.CAKE),
            "pressure_zero_kpa": (ekf.x[s.ZERO], ekf.sigma(s.ZERO)),
            "flow_factor": factor(1.0, s.FLOW),
            "hot_burn_share": (ekf.x[s.OXYGEN], ekf.sigma(s.OXYGEN)),
        }
    return {name: Learned(float(f"{v:.4g}"), float(f"{sigma:.2g}")) for name, (v, sigma) in values.items()}


def _in_words(sigma: float, state: ObserverState, priors: Priors, by_pressure: bool, by_ecu: bool) -> str:
    tuning, heats, measured = priors.tuning, state.heat.regenerations, by_pressure or by_ecu
    grounds = {
        "the calibration file": tuning.calibrated and not (tuning.model and tuning.model.vouched),
        "the ECU's soot load": by_ecu,
        "the pressure drop": by_pressure,
        f"the heat of {heats} regeneration{'s' * (heats != 1)}": heats,
        f"{state.weighings} weighing{'s' * (state.weighings != 1)}": state.weighings,
    }
    *others, last = [words for words, holds in grounds.items() if holds] or ["the model alone"]
    listed = f"{', '.join(others)} and {last}" if others else last
    said = f"the grams may be off by about {5 * max(round(sigma * 20), 1)} %, from {listed}"
    if measured and (state.weighings or sigma <= WELL_SIGMA):
        return said
    weigh = "weigh the filter before a regeneration"
    remedies = {
        "let the engine run": not state.usual_s,  # until then, it is not known which sensors there are
        "mend the pressure sensor": state.pressure.proven and state.has_pressure and not measured,
        "keep running, until the pressure drop has been seen to rise": state.has_pressure and not measured,
        "fit a pressure sensor and a thermometer": not measured and state.weighings,
        f"fit a pressure sensor and a thermometer, or {weigh}": not measured,
        f"let it regenerate once, or {weigh}": state.has_outlet and not heats,
        f"give diameter_mm and length_mm, or {weigh}": not priors.substrate.sized
        and sigma > CALIBRATED_SIGMA,
        weigh: True,
    }
    return f"{said}; to improve that, {next(words for words, helps in remedies.items() if helps)}"
