"""Measurement: a block's mean pressure drop, and the sensor's zero while the engine stands.

The main Kalman filter takes it only from a sensor that has proved itself and has not failed. Until then
a trial filter does.
"""

from dataclasses import dataclass, field
from math import hypot, inf
from statistics import fmean
from typing import Final

import numpy as np

from sootsense.dpf.diagnostics.conditions import Conditions
from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.observer import scale, sentinel
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.block import Block, PressureMeans
from sootsense.dpf.observer.duty import TRANSIENT
from sootsense.dpf.observer.ekf import Array, Ekf, Measurement
from sootsense.dpf.observer.gate import DEBOUNCE, Gate
from sootsense.dpf.observer.priors import Priors
from sootsense.dpf.physics.pressure import RESOLUTION_KPA, Law, drop_kpa
from sootsense.dpf.physics.process import USUAL_FILL, Value
from sootsense.dpf.tuning import Amount

SETTLE_S: Final = 240.0  # after a regeneration, the bed is hotter than its sensors say
FAINTEST_KPA: Final = 3 * RESOLUTION_KPA  # a full load must add this much for the flow to be of use
NOISE_KPA: Final = 0.055
NOISE_SHARES: Final = (0.005, 0.015)  # of the drop: in steady work, and what transient work adds
UNCOVERED_NOISE: Final = 0.05  # at flows that a calibration did not see
ADAPTATION: Final = 0.01  # of the noise's variance to that of the innovations, in each reading
NOISIEST: Final = 25.0
TEMPER_SIGMAS: Final = 2.5
STUCK_RATIO: Final = 0.25  # of the limit: so much soot must move any reading
FRESH_S: Final = 3600.0  # of running, for which a reading still counts

# A new sensor has proved itself once the drop, and the resistance, have risen with the soot.
PROOF_RATIO: Final = 0.05  # of the limit, by the model
PROOF_S: Final = 1200.0
PROOF_KPA: Final = 0.25
PROOF_SHARE: Final = 0.08

SOME_LEAK: Final = -0.07
NARROWEST: Final = 4.0  # times the usual resistance of a full load: the curve is straight from there on

RUN_DOWN_S: Final = 4.0
ZERO_READINGS: Final = 30


@dataclass(slots=True)
class PressureSource:
    proven: bool = False
    last_kpa: float | None = None
    unmoved_g: Amount = 0.0  # the model's soot since it last moved
    least_kpa: float | None = None
    least_resistance: float | None = None
    trial_g: Amount = 0.0
    trial_s: Amount = 0.0
    rises: int = 0  # readings in a row that would prove it
    main_gate: Gate = field(default_factory=Gate)
    trial_gate: Gate = field(default_factory=Gate)
    noise: Amount = 1.0  # its variance over the usual, for a sensor or an engine that the law fits less well
    settle_s: Amount = 0.0
    age_s: Amount = FRESH_S
    soot_g: float | None = None  # what the last reading implies by itself

    def is_used(self, journal: Journal) -> bool:
        return self.proven and self.age_s < FRESH_S and "pressure_low" not in journal.faults

    def measurement(self, block: Block, heated: bool, priors: Priors) -> Measurement | None:
        """None where the law does not hold, or the reading has not moved and so may be stuck."""
        means, settling = block.pressure, self.settle_s > 0
        self.settle_s = SETTLE_S if heated else max(self.settle_s - block.seconds, 0.0)
        self.age_s += block.seconds
        if heated:
            self.soot_g = None
        if heated or settling or means is None:
            return None
        last_kpa, self.last_kpa = self.last_kpa, round(means.dp_kpa, 6)
        still = not means.moved and self.last_kpa == last_kpa
        self.unmoved_g = self.unmoved_g + block.seen_g + block.guessed_g if still else 0.0
        if still:
            return None
        if priors.law.per_g * means.viscous * priors.tuning.limit_g < FAINTEST_KPA:
            return None
        fitted, (steady, transient) = priors.tuning.pressure, NOISE_SHARES
        share = steady + transient * block.soot_duty[TRANSIENT]
        if fitted and not fitted.viscous_low <= means.viscous <= fitted.viscous_high:
            share += UNCOVERED_NOISE
        sigma_kpa = hypot(NOISE_KPA, share * means.dp_kpa) * self.noise**0.5
        return Measurement(means.dp_kpa, lambda x: expected_kpa(x, means, block.flow_duty, priors), sigma_kpa)

    def inform_trial(self, trial: Ekf, measurement: Measurement) -> None:
        gate, innovation = self.trial_gate, trial.innovation(measurement)
        if not gate.passes(innovation.score):
            if not (gate.high or gate.low):
                return
            if not self.proven:  # the starting law is the likely culprit
                trial.inflate_along(s.along({s.CLEAN: 1, s.CAKE: 0.5, s.INERTIA: 0.5}), 1.0)
            else:
                trial.inflate(s.LEAK if gate.low or trial.x[s.LEAK] < SOME_LEAK else s.LOAD, 1.0)
            innovation = trial.innovation(measurement)
        scale.update(trial, innovation.tempered(TEMPER_SIGMAS))

    def inform_main(self, main: Ekf, measurement: Measurement, block: Block, journal: Journal) -> bool:
        """A reading that stays far too high is followed. So is a low one, if a trial finds no leak."""
        gate, innovation, tried = self.main_gate, main.innovation(measurement), self.main_gate.low
        passes = gate.passes(innovation.score)
        sentinel.notice(main, innovation.score)
        excess = min(innovation.score**2, TEMPER_SIGMAS**2) - 1
        self.noise = min(max(self.noise * (1 + ADAPTATION * excess), 1.0), NOISIEST)
        if gate.high:
            journal.set_fault("pressure_high", True)
            main.inflate(s.LOAD, 1.0)
            main.inflate(s.DRIFT, 0.3)
            innovation = main.innovation(measurement)
        elif passes:
            journal.watch("pressure_high", False, block.seconds)
        elif not (gate.low and tried) or "pressure_low" in journal.timers_s:
            return False
        scale.update(main, innovation.tempered(TEMPER_SIGMAS))
        self.age_s = 0.0
        return True

    def note_reading(self, main: Ekf, measurement: Measurement, priors: Priors) -> None:
        cases = np.repeat(main.x[:, None], 2, axis=1)
        load = max(main.x[s.LOAD], 0.5)
        cases[s.LOAD] = 0.0, load
        clean_kpa, loaded_kpa = measurement.h(cases)
        share = float((measurement.z - clean_kpa) / (loaded_kpa - clean_kpa))
        self.soot_g = max(share, 0.0) * load * priors.tuning.limit_g

    def proves_itself(self, block: Block, means: PressureMeans, priors: Priors) -> bool:
        """A dead sensor's noise would otherwise teach that the engine makes no soot."""
        resistance = means.dp_kpa / means.viscous
        self.least_kpa = min(means.dp_kpa, inf if self.least_kpa is None else self.least_kpa)
        self.least_resistance = min(
            resistance, inf if self.least_resistance is None else self.least_resistance
        )
        rose = (
            means.dp_kpa > self.least_kpa + PROOF_KPA
            and resistance > (1 + PROOF_SHARE) * self.least_resistance
        )
        self.rises = self.rises + 1 if rose else 0
        self.trial_g += block.seen_g + block.guessed_g
        self.trial_s += block.seconds
        tried = (
            self.trial_g * priors.tuning.gain >= PROOF_RATIO * priors.tuning.limit_g
            and self.trial_s >= PROOF_S
        )
        return tried and self.rises >= DEBOUNCE


def law_of(x: Array, priors: Priors, warmth: float) -> Law:
    """Ash scales all three resistances alike, so that it cannot tell one from another."""
    start, tuning, factor = priors.law, priors.tuning, np.exp(x[s.ASH] - x[s.SLIP] * warmth)
    # A fitted clean resistance includes the soot in the wall, and may even be negative.
    clean = start.clean + max(start.clean, 0.2 * start.per_g * tuning.limit_g) * x[s.CLEAN]
    if tuning.pressure:
        clean = clean - start.wall * USUAL_FILL * (1 + x[s.PORES])
    # By the cake's resistance, not by its grams, so that the curve's shape cannot pass for a weighing.
    narrowing = 1 + x[s.CURVE] * (np.minimum(x[s.LOAD] * np.exp(x[s.CAKE]), NARROWEST) - 0.5)
    cake = start.per_g * np.exp(x[s.CAKE] + x[s.PACKING] - x[s.CAKE_SLIP] * warmth) * (1 - x[s.CRACK])
    return Law(
        clean * factor, start.wall * factor, cake * narrowing * factor, start.inertial * np.exp(x[s.INERTIA])
    )


def expected_kpa(x: Array, means: PressureMeans, flow_duty: Array, priors: Priors) -> Value:
    flow = np.exp(flow_duty[1:] @ x[s.FLOW_SHAPE])
    law = law_of(x, priors, means.warmth)
    drop = drop_kpa(
        law, x[s.LOAD] * priors.tuning.limit_g, x[s.WALL], means.viscous * flow, means.dynamic * flow**2
    )
    return x[s.ZERO] + np.exp(x[s.LEAK] + x[s.MISFIT]) * drop


@dataclass(slots=True)
class ZeroReader:
    stood_s: float = 0.0
    readings: list[float] = field(default_factory=list)

    def step(self, now: Conditions) -> Measurement | None:
        """Once for each stop."""
        if now.running or now.dp_kpa is None:
            readings = self.readings
            self.stood_s = 0.0 if now.running else self.stood_s + now.duration_s
            if not readings:
                return None
            self.readings = []
            return _zero(readings) if 3 <= len(readings) < ZERO_READINGS else None
        self.stood_s += now.duration_s
        if (
            self.stood_s < RUN_DOWN_S
            or len(self.readings) >= ZERO_READINGS
            or now.signals.get("regen_active")
        ):
            return None
        self.readings.append(now.dp_kpa)
        return _zero(self.readings) if len(self.readings) == ZERO_READINGS else None


def _zero(readings: list[float]) -> Measurement:
    # A sensor that cannot read below zero hides a negative offset.
    clipped = readings.count(0.0) / len(readings) if min(readings) == 0 else 0.0
    sigma_kpa = hypot(0.03, 0.08 / len(readings) ** 0.5, 0.12 * clipped**2)
    return Measurement(fmean(readings) - 0.1 * clipped**2, lambda x: x[s.ZERO], sigma_kpa)
