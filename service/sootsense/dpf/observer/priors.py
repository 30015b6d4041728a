"""What is known before any learning, and how fast what has been learned goes stale."""

from dataclasses import dataclass
from math import hypot, inf
from typing import Final, Self

import numpy as np

from sootsense.dpf.observer import duty
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Array, Ekf
from sootsense.dpf.physics.pressure import Law
from sootsense.dpf.physics.substrate import Substrate
from sootsense.dpf.tuning import Tuning

HOUR_S: Final = 3600.0
PORES_SHARE: Final = 0.3  # of a fitted clean resistance
SIZE_SIGMA: Final = 0.3  # of a volume that is guessed from the limit
REWIRED_SIGMA: Final = 0.4
# Of a data-sheet model's errors of shape, those of a model that was trained on such an engine.
TRAINED_SHAPE: Final = 0.25
# Of the doubts about a law from the size, those about one that was fitted to this filter.
FITTED_SHAPE: Final = 0.3

# Standard deviations: along the load, then of each other feature.
GAIN_SHAPE: Final = (0.45, 0.35, 0.35, 0.5, 0.4, 0.6)
FLOW_SHAPE: Final = (0.18, 0.15, 0.12, 0.18, 0.06, 0.02)
FLOW_SIGMA: Final = 0.12
# What a flow that is higher than its signal does to the coefficients.
BY_FLOW: Final = s.along({s.FLOW: 1, s.CLEAN: 1, s.PORES: 1, s.CAKE: 1, s.INERTIA: 2, s.CAPACITY: -1})
ALIKE_LOAD: Final = 0.23  # errors at loads this far apart are still 60 % alike

# State: its mean and standard deviation.
START: Final = {
    s.OXYGEN: (0.8, 0.6),
    s.CLEAN: (0.0, 0.4),
    s.PORES: (0.0, 0.9),
    s.CAKE: (0.0, 0.35),
    s.CURVE: (0.08, 0.08),
    s.INERTIA: (0.0, 0.5),
    s.FILLING: (0.0, 0.9),
    s.COVER: (0.0, 0.5),
    s.WALL_BURN: (0.0, 0.3),
    s.CRACKING: (0.3, 0.1),
    s.SLOW_CRACKING: (0.5, 0.4),
    s.COMPACTION: (0.18, 0.12),
    s.SLIP: (0.1, 0.2),
    s.CAKE_SLIP: (0.4, 0.22),
    s.ASH: (0.0, 0.01),
    s.ZERO: (0.0, 0.2),
    s.CAPACITY: (0.0, 0.3),
    s.LOSS: (0.7, 0.45),
    s.RADIATION: (0.2, 0.12),
    s.OFFSET: (0.0, 0.5),
    s.SPAN: (0.0, 0.003),
    s.CHURN: (0.0, 0.5),
    s.HEAT: (0.0, 0.15),
}
# State: the standard deviation about zero at which it settles, and the running for which it remembers.
PASSING: Final = {
    s.DRIFT: (0.12, 1.5 * HOUR_S),
    s.WANDER: (0.12, 40 * HOUR_S),
    s.GUESS: (0.5, 10 * HOUR_S),
    s.CLAIM: (0.7, 900.0),
    s.FLARE: (0.6, 720.0),
    s.BURN: (0.25, 360.0),
    s.MISFIT: (0.011, 1800.0),
    s.STRAY: (0.1, 2 * HOUR_S),
}
TRAINED_PASSING: Final = {s.DRIFT: (0.08, 1.5 * HOUR_S), s.WANDER: (0.085, 40 * HOUR_S)}
# State: how far it may move in 100 hours of running.
AGEING: Final = {
    s.ACTIVE: 0.05,
    s.NO2: 0.05,
    s.OXYGEN: 0.15,
    s.CLEAN: 0.01,
    s.PORES: 0.03,
    s.CAKE: 0.005,
    s.ASH: 0.015,
    s.ZERO: 0.1,
    s.LOSS: 0.05,
    s.OFFSET: 0.05,
}


@dataclass(frozen=True, slots=True)
class Priors:
    tuning: Tuning
    substrate: Substrate
    law: Law
    start: Ekf
    memory_s: Array  # infinite for a state that does not fade
    settled: Array  # variance
    ageing: Array  # variance for each second

    @classmethod
    def of(cls, tuning: Tuning) -> Self:
        substrate, fitted = Substrate.of(tuning.settings), tuning.pressure
        law = Law(substrate.clean, substrate.pores, substrate.per_g, substrate.inertial)
        if fitted:  # its clean resistance is with the pores full
            law = Law(
                fitted.clean,
                PORES_SHARE * abs(fitted.clean),
                fitted.per_g,
                fitted.inertial,
            )
        trained = tuning.model is not None and not tuning.model.generic
        passing = PASSING | (TRAINED_PASSING if trained else {})
        memory_s = np.full(s.SIZE, inf)
        memory_s[list(passing)] = [seconds for _, seconds in passing.values()]
        settled = s.along({state: sigma**2 for state, (sigma, _) in passing.items()})
        ageing = s.along(AGEING) ** 2 / (100 * HOUR_S)
        start = _start(tuning, substrate, trained)
        start.P += np.diag(settled)
        return cls(tuning, substrate, law, start, memory_s, settled, ageing)


def _start(tuning: Tuning, substrate: Substrate, trained: bool) -> Ekf:
    table, fitted = dict(START), tuning.pressure
    rewired = REWIRED_SIGMA * tuning.rewired
    table[s.GAIN] = (0.0, hypot(tuning.gain_sigma, rewired))
    table[s.ACTIVE] = (0.0, tuning.active.sigma)
    table[s.NO2] = (0.0, tuning.passive.sigma if tuning.passive else 0.0)
    if fitted:
        # The fit has taken up the usual effects of flow and temperature, and the flow's mean error.
        table |= {s.CRACKING: (0.1, 0.1), s.PORES: (0.0, FITTED_SHAPE)}
        for state in (s.CURVE, s.COMPACTION, s.SLIP, s.CAKE_SLIP):
            table[state] = (0.0, FITTED_SHAPE * START[state][1])
        table |= {s.CLEAN: (0.0, fitted.sigma), s.CAKE: (0.0, fitted.sigma)}
        table |= {s.ZERO: (fitted.offset_kpa, 0.05), s.HEAT: (0.0, 0.2), s.INERTIA: (0.0, fitted.sigma)}
    ekf = Ekf(s.along({k: mean for k, (mean, _) in table.items()}), np.zeros((s.SIZE, s.SIZE)))
    ekf.P += np.diag(s.along({k: sigma**2 for k, (_, sigma) in table.items()}))
    gain_share = TRAINED_SHAPE if trained else 0.7 if tuning.calibrated else 1.0
    ekf.P[s.GAIN_SHAPE, s.GAIN_SHAPE] = _shape(GAIN_SHAPE) * gain_share**2
    ekf.P[s.FLOW_SHAPE, s.FLOW_SHAPE] = _shape(FLOW_SHAPE) * (FITTED_SHAPE if fitted else 1.0) ** 2
    # Their mean is FLOW's. Two states for one thing would drift apart.
    loads = len(duty.LOADS)
    centred = np.eye(len(duty.FEATURES))
    centred[:loads, :loads] -= 1 / loads
    ekf.P[s.FLOW_SHAPE, s.FLOW_SHAPE] = centred @ ekf.P[s.FLOW_SHAPE, s.FLOW_SHAPE] @ centred.T
    ekf.inflate_along(BY_FLOW, rewired if fitted else FLOW_SIGMA)
    if not substrate.sized:
        by_size = {s.CAPACITY: 1.0} | (
            {} if fitted else {s.CLEAN: -0.7, s.PORES: -1, s.CAKE: -2, s.INERTIA: -1.3}
        )
        ekf.inflate_along(s.along(by_size), SIZE_SIGMA)
    return ekf


def _shape(sigmas: tuple[float, ...]) -> Array:
    loads = len(duty.LOADS)
    covariance = np.diag(np.square([0.0] * loads + list(sigmas[1:])))
    apart = np.subtract.outer(duty.LOADS, duty.LOADS) / ALIKE_LOAD
    covariance[:loads, :loads] = sigmas[0] ** 2 * (0.95 * np.exp(-(apart**2) / 2) + 0.05 * np.eye(loads))
    return covariance
