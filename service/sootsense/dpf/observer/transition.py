"""The prediction, x = f(x) with its noise Q: the process step, with its coefficients from the states."""

from math import exp, hypot, log, sqrt
from typing import Final

import numpy as np

from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.block import Block, HeatSums
from sootsense.dpf.observer.duty import TRANSIENT
from sootsense.dpf.observer.ekf import Array, Ekf
from sootsense.dpf.observer.priors import Priors
from sootsense.dpf.physics import process
from sootsense.dpf.physics.burn import Exposure
from sootsense.dpf.physics.heat import SOOT_J_G
from sootsense.dpf.physics.process import Deposit, Habits, Value

USUAL_KG_H_L: Final = 35.0  # of exhaust, for each litre of filter
WALL_BURNS_FASTER: Final = 3.3
ASH_AT_SERVICE: Final = 0.5  # the logarithm of the resistance by then
EXTRAPOLATION_SHARE: Final = 0.4  # of a guess's error

# Standard deviations of what the step leaves out, each for a whole unit of the change that it goes with.
WALL_NOISE: Final = 0.2
SLOW_BURN_NOISE: Final = 0.15  # on the wall
FILL_NOISE: Final = 0.15
HABIT_NOISE: Final = (
    0.15  # on how the pores fill, so that a first loading that misled is not held to for ever
)
CRACK_NOISE: Final = 0.1
PACKING_NOISE: Final = 0.025
RESIDUE_NOISE: Final = 0.02  # of the limit: what a regeneration leaves is more than its law says
GAS_HEAT_NOISE: Final = 0.06  # of the heat that the gas gave in a block
BED_NOISE_K: Final = 0.25  # in a minute
CHURN_NOISE_K: Final = 10.0  # on the gas, in a minute of transient work
STRAY_TRANSIENT: Final = 3.0  # what transient work adds to the size of STRAY
APART_DUTY: Final = 0.7  # operating points this far apart have unrelated misfits


_GAIN_FACTORS: Final = s.along({s.GAIN: 1, s.DRIFT: 1, s.WANDER: 1, s.SMOKE: 1})


def gain_of(x: Array, duty: Array) -> Value:
    """Over the starting gain."""
    return np.exp(_GAIN_FACTORS @ x + duty @ x[s.GAIN_SHAPE])


def gain_slopes(duty: Array) -> Array:
    """Of the gain's logarithm."""
    slopes = _GAIN_FACTORS.copy()
    slopes[s.GAIN_SHAPE] = duty
    return slopes


def burn_factors(x: Array, watched: bool) -> Exposure:
    """On each kind of exposure. `watched`: a measurement of the load is in use."""
    passing = np.exp(x[s.BURN])
    active, no2 = np.exp(x[s.ACTIVE]) * passing, np.exp(x[s.NO2] + x[s.BURN] / 2)
    if not watched:
        return Exposure(active, no2)
    return Exposure(active, no2, active * np.exp(x[s.FLARE]), x[s.OXYGEN] * passing, x[s.CLAIM])


def predict(ekf: Ekf, block: Block, priors: Priors, watched: bool, moved: float) -> None:
    """`moved` is how far the duty is from the last block's."""
    volume_l, limit_g = priors.substrate.volume_l, priors.tuning.limit_g
    kept = np.exp(-block.seconds / priors.memory_s)
    kept[s.MISFIT] *= np.exp(-((moved / APART_DUTY) ** 2))
    laying = log(block.laying_kg_h / (USUAL_KG_H_L * volume_l)) if block.laying_kg_h else 0.0
    ash = ASH_AT_SERVICE * block.seconds / 3600 / priors.tuning.settings.ash_service_hours

    load_g = ekf.x[s.LOAD] * limit_g
    added_g = priors.tuning.gain * float(gain_of(ekf.x, block.soot_duty)) * (block.seen_g + block.guessed_g)
    pores_g, cover_g = process.PORES_G_L * volume_l, process.COVER_G_L * volume_l
    # Outside f, since these are too little known to say anything of the load or the gain.
    unhealed = exp(-added_g / volume_l / process.HEALING_G_L)
    fresh = added_g / (load_g + added_g) if added_g else 0.0

    def f(x: Array) -> Array:
        seen_g = block.seen_g * np.exp(EXTRAPOLATION_SHARE * block.extrapolated * x[s.GUESS])
        added_g = (
            priors.tuning.gain * gain_of(x, block.soot_duty) * (seen_g + block.guessed_g * np.exp(x[s.GUESS]))
        )
        active, no2, early, oxygen, claimed = (
            factor * part for factor, part in zip(burn_factors(x, watched), block.exposure, strict=True)
        )
        before = Deposit(x[s.LOAD] * limit_g, x[s.WALL], x[s.CRACK], x[s.PACKING])
        habits = Habits(
            full=1 + x[s.PORES],
            pores_g=pores_g * np.exp(-x[s.FILLING]),
            cover_g=cover_g * np.exp(x[s.COVER]),
            wall_burn=WALL_BURNS_FASTER * np.exp(x[s.WALL_BURN]),
            cracking=x[s.CRACKING],
            unhealed=unhealed,
            packing=x[s.COMPACTION] * laying,
            fresh=fresh,
        )
        regenerated = active + early + claimed
        cracking = regenerated + x[s.SLOW_CRACKING] * (no2 + oxygen)
        after = process.step(before, added_g, regenerated + no2 + oxygen, cracking, habits)
        new = x * kept[:, None]
        new[s.LOAD] = after.load_g / limit_g
        new[s.WALL], new[s.CRACK], new[s.PACKING] = after[1:]
        new[s.ASH] += ash
        if block.heat:
            burned_g = before.load_g + added_g - after.load_g
            # Slow burning gives too little heat to be measured.
            burned_g = burned_g if block.exposure.active or block.exposure.early else burned_g[0]
            new[s.BED] += _warming_k(x, block, block.heat, burned_g, priors) / 100
        return new

    was = ekf.x
    ekf.predict(f, priors.settled * (1 - kept**2) + priors.ageing * block.seconds)
    # The rest of Q grows with how much has changed.
    change = np.abs(ekf.x - was)
    ekf.inflate(s.WALL, WALL_NOISE * sqrt(change[s.WALL] * (1 + max(ekf.x[s.PORES], 0.0))))
    filling = process.filled(load_g, added_g, pores_g, cover_g)
    ekf.inflate(s.WALL, FILL_NOISE * max(1 + ekf.x[s.PORES], 0.5) * sqrt(filling))
    ekf.inflate(s.WALL, SLOW_BURN_NOISE * sqrt(block.exposure.no2 + block.exposure.oxygen))
    for habit in (s.FILLING, s.COVER):
        ekf.inflate(habit, HABIT_NOISE * sqrt(filling))
    ekf.inflate(s.CRACK, CRACK_NOISE * sqrt(change[s.CRACK]))
    ekf.inflate(s.PACKING, PACKING_NOISE * sqrt(change[s.LOAD] / (ekf.x[s.LOAD] + change[s.LOAD] + 1e-9)))
    if block.exposure.active:
        ekf.inflate(s.LOAD, RESIDUE_NOISE * sqrt(change[s.LOAD]))
    if block.heat:
        churn_k = CHURN_NOISE_K * block.soot_duty[TRANSIENT] * sqrt(60 / max(block.seconds, 60))
        churn_j = churn_k * block.heat.gas_j_k
        gas_k = hypot(GAS_HEAT_NOISE * block.heat.given_j, churn_j) / priors.substrate.heat_capacity_j_k
        ekf.inflate(s.BED, sqrt(gas_k**2 + BED_NOISE_K**2 * block.seconds / 60) / 100)


def _warming_k(x: Array, block: Block, sums: HeatSums, burned_g: Value, priors: Priors) -> Array:
    """The bed's energy balance, in joules as the flow's signal gives them."""
    substrate, transient, flow_level = priors.substrate, block.soot_duty[TRANSIENT], block.flow_duty[0]
    misread_k = 10 * (x[s.OFFSET] + transient * x[s.CHURN] + (1 + STRAY_TRANSIENT * transient) * x[s.STRAY])
    misread_j = misread_k * sums.gas_j_k + x[s.SPAN] * sums.carried_j
    shape_j = sums.given_by_duty_j[1:] @ x[s.FLOW_SHAPE]
    gas_j = sums.given_j + shape_j + misread_j
    lost_j = substrate.heat_loss_w_k * (x[s.LOSS] * sums.warm_k_s + x[s.RADIATION] * sums.radiant_k_s)
    soot_j = SOOT_J_G * np.exp(x[s.HEAT] - flow_level * x[s.FLOW]) * burned_g
    warming_k: Array = (gas_j - lost_j + soot_j) / (substrate.heat_capacity_j_k * np.exp(x[s.CAPACITY]))
    return warming_k
