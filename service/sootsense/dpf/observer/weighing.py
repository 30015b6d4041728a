"""Measurement: a weighing, given by `set-load`. And the mass balance that `calibrate` can fit to it."""

from dataclasses import asdict, dataclass
from math import exp, hypot, log
from typing import Any, Final

from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Ekf, Measurement
from sootsense.dpf.observer.gate import GATE_SIGMAS
from sootsense.dpf.observer.priors import Priors
from sootsense.dpf.physics.process import usual_fill
from sootsense.dpf.tuning import Amount, Share, Tuning

WEIGHING_SHARE: Final = 0.03
WEIGHING_RATIO: Final = 0.01  # of the limit: the scale's error, and moisture
ESTIMATE_SHARE: Final = 0.25  # the same two, for a person's estimate
ESTIMATE_RATIO: Final = 0.05
SHORTEST_LOADING_H: Final = 0.1  # a `set-load` sooner than this after another corrects it
SHALLOW_G_L: Final = 2.4
SHALLOW_SIGMA: Final = 0.37
UNSEEN_SIGMA: Final = 0.25
EMPTY_RATIO: Final = 0.1
# This far below the estimate's range, the filter was cleaned or changed, not weighed.
CLEANED_LOG: Final = 0.4


def sigma_g(soot_g: float, priors: Priors) -> float:
    return hypot(WEIGHING_SHARE * soot_g, WEIGHING_RATIO * priors.tuning.limit_g) if soot_g else 0.0


def estimate_sigma_g(soot_g: float, priors: Priors) -> float:
    return max(ESTIMATE_SHARE * soot_g, ESTIMATE_RATIO * priors.tuning.limit_g)


def teaches(ekf: Ekf, soot_g: float, priors: Priors) -> bool:
    """Whether this is a weighing of the soot that was being counted."""
    ratio, estimate = soot_g / priors.tuning.limit_g, float(ekf.x[s.LOAD])
    if ratio >= estimate:
        return ratio > 0
    return ratio >= max(estimate * exp(-3 * ekf.sigma(s.LOAD) / estimate - CLEANED_LOG), EMPTY_RATIO)


def weigh(ekf: Ekf, soot_g: float, priors: Priors) -> None:
    """In the load's logarithm, which is linear in the gain's and in R1's, however far out they were."""
    ratio, sigma = soot_g / priors.tuning.limit_g, sigma_g(soot_g, priors) / soot_g
    load = max(float(ekf.x[s.LOAD]), sigma * ratio)
    ekf.rewrite(s.LOAD, s.along({s.LOAD: 1 / load}))
    ekf.x[s.LOAD] = log(load)
    measurement = Measurement(log(ratio), lambda x: x[s.LOAD], sigma)
    if abs((innovation := ekf.innovation(measurement)).score) > GATE_SIGMAS:
        # A scale outranks whatever else said how many grams there are.
        ekf.inflate_along(s.along({s.LOAD: 1, s.GAIN: 1, s.CAKE: -1}), min(abs(innovation.y), 1.0))
    ekf.update(ekf.innovation(measurement))
    ekf.x[s.LOAD] = ratio
    ekf.rewrite(s.LOAD, s.along({s.LOAD: ratio}))


def doubt_law(ekf: Ekf, started_known: bool, priors: Priors) -> None:
    """After a weighing, where the cake's part of the drop cannot be told well from the wall's.

    That is so in a filter that is nearly clean, and in one that the sensor has never seen at a known load.
    """
    load = ekf.x[s.LOAD]
    shallow = exp(-((load * priors.tuning.limit_g / priors.substrate.volume_l / SHALLOW_G_L) ** 2))
    sigma = hypot(SHALLOW_SIGMA * shallow, 0.0 if started_known else UNSEEN_SIGMA)
    ekf.inflate_along(s.along({s.LOAD: load, s.GAIN: 1, s.CAKE: -1}), sigma)


def place(ekf: Ekf, soot_g: float, load_sigma_g: float, priors: Priors) -> None:
    """Start again from this load, and learn nothing from it."""
    limit_g, filled = priors.tuning.limit_g, usual_fill(soot_g / priors.substrate.volume_l)
    ekf.reset(s.LOAD, soot_g / limit_g, load_sigma_g / limit_g)
    ekf.x[s.WALL] = filled * (1 + ekf.x[s.PORES])
    ekf.P[s.WALL, :] = filled * ekf.P[s.PORES, :]
    ekf.P[:, s.WALL] = filled * ekf.P[:, s.PORES]
    ekf.inflate(s.WALL, 0.1 * filled)
    ekf.reset(s.CRACK, 0.0, 0.0)
    ekf.reset(s.PACKING, 0.0, 0.0 if priors.tuning.pressure else 0.05 * filled)


@dataclass(slots=True)
class Ledger:
    """The uncorrected mass balance since the load was last set, in parts from which a gain can be solved."""

    start_g: Amount | None = None
    carried: Share = 1.0  # the share of start_g that has not burned
    model_g: Amount = 0.0  # the model's soot that has not burned, on plain diesel and before any gain
    guessed_g: Amount = 0.0  # the part of it that was bridged
    hours: Amount = 0.0

    def add(self, seen_g: float, guessed_g: float, old: float, new: float, seconds: float) -> None:
        self.carried *= old
        self.model_g = self.model_g * old + (seen_g + guessed_g) * new
        self.guessed_g = self.guessed_g * old + guessed_g * new
        self.hours += seconds / 3600

    def describe(self, tuning: Tuning) -> dict[str, Any] | None:
        """For the history."""
        if self.start_g is None or tuning.model is None:
            return None
        return {"model_digest": tuning.model.digest, **asdict(self)}
