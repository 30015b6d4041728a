"""The Kalman filter, and what each block, weighing and change of equipment does to it."""

from hashlib import sha256
from math import log, sqrt
from typing import Final

import numpy as np

from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.observer import sentinel, weighing
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.block import Block
from sootsense.dpf.observer.ekf import Array, Ekf, Measurement
from sootsense.dpf.observer.gate import GATE_SIGMAS
from sootsense.dpf.observer.heat import HeatSource
from sootsense.dpf.observer.packing import pack, unpack
from sootsense.dpf.observer.pressure import STUCK_RATIO, PressureSource
from sootsense.dpf.observer.priors import BY_FLOW, REWIRED_SIGMA, Priors
from sootsense.dpf.observer.state import ObserverState
from sootsense.dpf.observer.transition import gain_of, predict

# A washed filter keeps its size and the engine its soot, so a few states need only be doubted again.
CLEANED: Final = {s.CLEAN: 0.1, s.PORES: 0.2, s.CAKE: 0.02}
REPLACED: Final = {s.CLEAN: 0.3, s.PORES: 0.5, s.CAKE: 0.1, s.ACTIVE: 0.2, s.NO2: 0.5}
# After a burn that nothing saw, the wall and the cake may be in any state.
DISPUTED: Final = {s.WALL: 0.5, s.CRACK: 0.15}

# Once found, a fault may move by this standard deviation in a loading, and as much again in 100 hours.
FAULT_WANDER: Final = {s.SMOKE: 0.3, s.LEAK: 0.25}
LEAK_SETS: Final = log(0.9)
LEAK_CLEARS: Final = log(0.93)
DROPPED_SIGMA: Final = 0.25  # of a load that rested on a source which has failed
SMOKE_CLEARS: Final = log(1.13)
LOW_FAULTS: Final = frozenset(("pressure_low", "ecu_low"))
USUAL_DUTY_S: Final = 5 * 3600.0


class Learner:
    """`main` gives the load. `trial` is a copy that reads a pressure sensor which is new, or in doubt."""

    def __init__(self, state: ObserverState, priors: Priors, journal: Journal) -> None:
        self._state, self._priors, self._journal = state, priors, journal
        self.main = unpack(state.main, priors.start) if state.main else priors.start.copy()
        self.trial = unpack(state.trial, priors.start) if state.trial else None
        self.main.x[s.LOAD] = state.soot_g / priors.tuning.limit_g
        self.duty, self.usual_duty = np.array(state.duty), np.array(state.usual_duty)
        self._packed = False
        self._rebase()

    @property
    def filters(self) -> list[Ekf]:
        self._packed = False
        return [self.main, self.trial] if self.trial else [self.main]

    @property
    def soot_g(self) -> float:
        return round(float(self.main.x[s.LOAD]) * self._priors.tuning.limit_g, 10)

    def settled_gain(self, duty: Array) -> float:
        """As it was known when this loading began."""
        known = {s.NAMES.index(k): v for k, v in self._state.settled_gain.items() if k in s.NAMES}
        return float(gain_of(s.along(known), duty))

    def settle_gain(self) -> None:
        if self._journal.faults.isdisjoint(LOW_FAULTS):
            lasting = set(s.ENGINE) - {s.DRIFT, s.GUESS}
            self._state.settled_gain = {s.NAMES[k]: round(float(self.main.x[k]), 4) for k in sorted(lasting)}

    def save(self) -> None:
        if not self._packed:
            self._state.main = pack(self.main)
            self._state.trial = pack(self.trial) if self.trial else None
            self._state.duty, self._state.usual_duty = (
                self.duty.round(4).tolist(),
                self.usual_duty.round(4).tolist(),
            )
            self._packed = True

    def predict(self, block: Block, watched: bool) -> None:
        """`watched`: a measurement of the load is in use."""
        state, priors, journal = self._state, self._priors, self._journal
        if state.has_pressure and not state.pressure.proven and self.trial is None:
            self.trial = self.main.copy()
        moved = float(np.linalg.norm(block.soot_duty - self.duty))
        state.usual_s = min(state.usual_s + block.seconds, USUAL_DUTY_S)
        share = min(block.seconds / (state.usual_s or 1.0), 1.0)
        self.duty, self.usual_duty = (
            block.soot_duty,
            self.usual_duty + share * (block.soot_duty - self.usual_duty),
        )
        loadings = (block.seen_g + block.guessed_g) * self._gain(self.duty) / priors.tuning.limit_g
        if state.pressure.is_used(journal) and (state.regenerated or priors.tuning.pressure):
            state.sentinel.step(self.main, block.seconds, loadings)
        for ekf in self.filters:
            predict(ekf, block, priors, watched if ekf is self.main else state.has_pressure, moved)
        elapsed = sqrt(loadings + block.seconds / 360_000)
        if "soot_rate_high" in journal.faults:
            self.main.inflate(s.SMOKE, FAULT_WANDER[s.SMOKE] * elapsed)
        if self.trial and state.pressure.proven:
            self.trial.inflate(s.LEAK, FAULT_WANDER[s.LEAK] * elapsed)

    def correct(self, block: Block, heated: bool) -> bool:
        """Returns whether the load itself was measured."""
        state, priors, journal, before = self._state, self._priors, self._journal, set(self._journal.faults)
        state.heat.correct(self.filters, block)
        measured = bool(block.seconds) and state.ecu.correct(
            self.filters, block.seconds, state.known, priors, journal
        )
        source, measurement = state.pressure, state.pressure.measurement(block, heated, priors)
        if measurement and block.pressure and not source.proven:
            if self.trial:
                source.inform_trial(self.trial, measurement)
                if source.proves_itself(block, block.pressure, priors):
                    source.proven, source.age_s, self.main, self.trial = True, 0.0, self.trial, None
        elif measurement:
            if "pressure_low" not in journal.faults:
                measured |= source.inform_main(self.main, measurement, block, journal)
            self._watch_for_leak(measurement, block.seconds)
            self._watch_for_smoke(block.seconds)
        elif (
            source.proven
            and source.unmoved_g * self._gain(block.soot_duty) > STUCK_RATIO * priors.tuning.limit_g
        ):
            journal.set_fault("pressure_low", True)
        if measurement and source.proven:
            source.note_reading(self.main, measurement, priors)
        if (journal.faults - before) & LOW_FAULTS:
            self._undo_corrections()
        self._bound()
        return measured

    def read_zero(self, measurement: Measurement) -> None:
        for ekf in self.filters:
            if abs((innovation := ekf.innovation(measurement)).score) <= GATE_SIGMAS:
                ekf.update(innovation)
        self._bound()

    def add(self, soot_g: float, sigma_g: float) -> None:
        for ekf in self.filters:
            ekf.x[s.LOAD] += soot_g / self._priors.tuning.limit_g
            ekf.inflate(s.LOAD, sigma_g / self._priors.tuning.limit_g)

    def set_load(self, soot_g: float, loaded: bool, estimate: bool) -> bool:
        """`loaded`: the engine has run since the load was last set. Returns whether it was a weighing."""
        state, priors = self._state, self._priors
        if not loaded and (soot_g or estimate) and state.before_weighing:  # this figure corrects the last
            self.main, loaded = unpack(state.before_weighing, priors.start), True
            state.weighings -= 1
        elif "soot_rate_high" in self._journal.faults:
            self.main.reset(s.SMOKE, 0.0, 0.0)  # if the engine has not been mended, it is found again
        loaded &= not estimate
        sigma_g = (weighing.estimate_sigma_g if estimate else weighing.sigma_g)(soot_g, priors)
        # A source that read low may have been right. Soot that burned unseen must not lower the gain.
        is_disputed = soot_g < self.soot_g and not self._journal.faults.isdisjoint(LOW_FAULTS)
        weighed = loaded and not is_disputed and weighing.teaches(self.main, soot_g, priors)
        state.before_weighing = pack(self.main) if loaded and soot_g else None
        state.weighings += state.before_weighing is not None
        if state.pressure.proven or not weighed:
            self.trial = None
        if not weighed or not self._journal.faults.isdisjoint(("pressure_low", "soot_rate_high")):
            sentinel.forget(self.main)
        for ekf in self.filters:
            if weighed:
                weighing.weigh(ekf, soot_g, priors)
                if state.has_pressure:
                    weighing.doubt_law(ekf, state.known or priors.tuning.pressure is not None, priors)
            else:
                weighing.place(ekf, soot_g, sigma_g, priors)
        for each, sigma in DISPUTED.items() if is_disputed and soot_g else ():
            self.main.inflate(each, sigma)
        self._bound()
        if weighed:
            self.settle_gain()
        return weighed

    def renew(self, replaced: bool) -> None:
        """The ash is gone."""
        for ekf in self.filters:
            ekf.restore([s.ASH], self._priors.start)
            for state, sigma in (REPLACED if replaced else CLEANED).items():
                room = max(self._priors.start.P[state, state] - ekf.P[state, state], 0.0) ** 0.5
                ekf.inflate(state, sigma if replaced else min(sigma, room))

    def rewire(self) -> None:
        """What feeds the model or the pressure law has changed, so what they rest on is in doubt again."""
        self._state.stale, self._state.weighings = True, 0
        sentinel.forget(self.main)
        for ekf in self.filters:
            ekf.inflate(s.GAIN, REWIRED_SIGMA)
            ekf.inflate_along(BY_FLOW, REWIRED_SIGMA)
            ekf.P[s.FLOW_SHAPE, s.FLOW_SHAPE] += self._priors.start.P[s.FLOW_SHAPE, s.FLOW_SHAPE]
        self._journal.note("rewired")

    @property
    def _load_g_l(self) -> float:
        return self.soot_g / self._priors.substrate.volume_l

    def _gain(self, duty: Array) -> float:
        return self._priors.tuning.gain * float(gain_of(self.main.x, duty))

    def _rebase(self) -> None:
        """Keep the load, but forget what was learned of another model, filter or calibration."""
        state, priors, tuning = self._state, self._priors, self._priors.tuning
        groups = {
            "engine": (
                s.ENGINE,
                (tuning.model, tuning.gain, tuning.gain_sigma, tuning.model or tuning.blind_g_s),
            ),
            "burning": (s.BURNING, (tuning.active, tuning.passive, tuning.sees_bed)),
            "filter": (s.FILTER, (priors.law, tuning.pressure, priors.substrate)),
        }
        for name, (states, basis) in groups.items():
            key = _digest(basis)
            if state.basis.setdefault(name, key) == key:
                continue
            state.basis[name], state.before_weighing = key, None
            sentinel.forget(self.main)
            for ekf in self.filters:
                ekf.restore(states, priors.start)
            if name == "engine":
                state.settled_gain, state.stale, state.feeds, state.flow_measured = {}, False, {}, None
            elif name == "filter":
                state.pressure, state.heat, self.trial = PressureSource(), HeatSource(), None
                state.weighings, state.regenerated = 0, False
            for fault in ("pressure_low", "pressure_high", "ecu_low", "ecu_high", "soot_rate_high"):
                self._journal.set_fault(fault, False)
        state.pressure.proven |= tuning.pressure is not None and not tuning.rewired
        if tuning.wiring.differs_from(state.feeds):
            self.rewire()
        state.feeds = dict(tuning.wiring.feeds)
        if state.flow_measured is None:
            state.flow_measured = tuning.flow_measured

    def _watch_for_leak(self, measurement: Measurement, seconds: float) -> None:
        """A suspicion starts a trial in which the leak is free to move, and that trial decides."""
        source, journal = self._state.pressure, self._journal
        is_set = "pressure_low" in journal.faults
        if self.trial:
            source.inform_trial(self.trial, measurement)
        elif is_set or source.main_gate.low:
            self.trial = self.main.copy()
            self.trial.inflate(s.LEAK, 1.0)
            source.inform_trial(self.trial, measurement)
        elif finding := sentinel.find(self.main, s.LEAK, self._load_g_l):
            self.trial = sentinel.given(self.main, finding)
        else:
            return
        journal.watch("pressure_low", self.trial.x[s.LEAK] < (LEAK_CLEARS if is_set else LEAK_SETS), seconds)
        if "pressure_low" not in journal.faults and "pressure_low" not in journal.timers_s:
            self.trial, source.age_s = None, 0.0  # the reading is sound, so it counts again at once

    def _watch_for_smoke(self, seconds: float) -> None:
        journal = self._journal
        if "soot_rate_high" in journal.faults:
            journal.watch("soot_rate_high", self.main.x[s.SMOKE] > SMOKE_CLEARS, seconds)
            if "soot_rate_high" not in journal.faults:  # what is left of it is the engine's new normal
                self.main.x[s.GAIN] += self.main.x[s.SMOKE]
                self.main.rewrite(s.GAIN, s.along({s.GAIN: 1, s.SMOKE: 1}))
                self.main.reset(s.SMOKE, 0.0, 0.0)
            return
        finding = sentinel.find(self.main, s.SMOKE, self._load_g_l)
        journal.watch("soot_rate_high", finding is not None, seconds)
        if finding and "soot_rate_high" in journal.faults:
            self.main = sentinel.given(self.main, finding)

    def _undo_corrections(self) -> None:
        """A source may have been failing for some time, so drop whatever it did towards a cleaner filter.

        The trial's pressure law is not taken: if the alarm were false, it would read too clean afterwards.
        """
        main, duty, limit_g = self.main, self.usual_duty, self._priors.tuning.limit_g
        sentinel.forget(main)
        load = max(self._state.account.open_loop_g / limit_g, *(ekf.x[s.LOAD] for ekf in self.filters))
        main.inflate(s.LOAD, max((load - main.x[s.LOAD]) / 2, DROPPED_SIGMA * load))
        main.x[s.LOAD], main.x[s.DRIFT] = load, 0.0
        lost = max(log(self.settled_gain(duty) / gain_of(main.x, duty)), 0.0)
        main.x[s.GAIN] += lost
        main.inflate(s.GAIN, lost / 2)

    def _bound(self) -> None:
        for ekf in self.filters:
            ekf.constrain(s.LOWEST, s.HIGHEST)


def _digest(basis: object) -> str:
    return sha256(repr(basis).encode()).hexdigest()[:12]
