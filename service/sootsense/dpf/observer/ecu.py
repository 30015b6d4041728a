"""Measurement: the ECU's own soot load. Reading high, it may be right; reading low, it may be broken."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from sootsense.dpf.diagnostics.conditions import Conditions
from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Ekf, Measurement
from sootsense.dpf.observer.gate import DEBOUNCE, GATE_SIGMAS, Gate
from sootsense.dpf.observer.priors import Priors
from sootsense.dpf.tuning import Amount, Tuning

FRESH_S: Final = 60.0  # of running; an older figure is no witness
# Of the limit.
NOISE_RATIO: Final = 0.03
UNSCALED_NOISE_RATIO: Final = 0.1
SLACK_RATIO: Final = 0.05  # a smaller disagreement is never a fault
TELLING_RATIO: Final = 0.4  # below this load, a broken ECU agrees with a sound one
STUCK_RATIO: Final = 0.25  # the estimate rose this far, and the ECU's figure not at all


@dataclass(slots=True)
class EcuSource:
    soot_g: float | None = None
    age_s: Amount = FRESH_S
    used_g: float | None = None  # its figure at the last block
    load_then_g: Amount = 0.0  # the estimate when its figure last moved
    since_regen_s: float | None = None
    regenerated: bool = False  # since its figure last moved, so that it may fall at once
    agreed: int = 0  # readings in a row
    gate: Gate = field(default_factory=Gate)

    def listen(self, now: Conditions, tuning: Tuning) -> None:
        """For a running engine. Until the ECU's scale is known, its 100 % is taken to be the limit."""
        self.age_s += now.duration_s
        if now.ecu_pct is not None:
            self.soot_g, self.age_s = max(now.ecu_pct, 0.0) / 100 * (tuning.ecu_full_g or tuning.limit_g), 0.0
        elif now.ecu_g is not None:
            self.soot_g, self.age_s = max(now.ecu_g, 0.0), 0.0
        self.regenerated |= now.heating.on
        if (since_regen_s := now.signals.get("since_regen_s")) is not None:
            self.regenerated |= since_regen_s < (self.since_regen_s or 0.0)
            self.since_regen_s = since_regen_s

    def is_used(self, tuning: Tuning, journal: Journal) -> bool:
        return tuning.ecu_full_g is not None and self.age_s < FRESH_S and "ecu_low" not in journal.faults

    def correct(
        self, filters: Sequence[Ekf], seconds: float, known: bool, priors: Priors, journal: Journal
    ) -> bool:
        """Returns whether it did."""
        tuning, soot_g = priors.tuning, self.soot_g
        scaled, limit_g = tuning.ecu_full_g is not None, tuning.limit_g
        if soot_g is None or self.age_s >= FRESH_S or not (known or scaled):
            return False
        is_first = self.used_g is None
        moved, self.used_g = soot_g != self.used_g or not known, soot_g
        if not scaled and (is_first or not (moved or self.regenerated)):
            return False  # it may be a placeholder, until it has been seen to move
        estimate_g = float(filters[0].x[s.LOAD]) * limit_g
        if "ecu_low" in journal.faults:
            close = soot_g > estimate_g - 3 * SLACK_RATIO * limit_g and estimate_g > TELLING_RATIO * limit_g
            journal.watch("ecu_low", not close, seconds)
            return False

        sigma_g = (NOISE_RATIO if scaled else UNSCALED_NOISE_RATIO) * limit_g
        measurement = Measurement(soot_g, lambda x: x[s.LOAD] * limit_g, sigma_g)
        excess_g = soot_g - estimate_g
        spread_g = ((limit_g * filters[0].sigma(s.LOAD)) ** 2 + sigma_g**2) ** 0.5
        score = excess_g / (spread_g + SLACK_RATIO * limit_g / GATE_SIGMAS)
        at_zero = soot_g == 0  # as a dead ECU reads too: a plunge to zero counts once the figure rises again
        plunges = (moved or at_zero) and self.regenerated and score < -GATE_SIGMAS
        self.regenerated &= at_zero or not moved
        self.load_then_g = estimate_g if moved else min(self.load_then_g, estimate_g)
        stuck = estimate_g - self.load_then_g > STUCK_RATIO * limit_g and excess_g < 0
        passes = self.gate.passes(0.0 if plunges or (excess_g < 0 and not scaled) else score) and not stuck
        self.agreed = self.agreed + 1 if passes else 0
        if scaled and (self.gate.low or stuck):
            journal.set_fault("ecu_low", True)
        elif self.gate.high:
            journal.set_fault("ecu_high", True)
        elif passes:
            journal.watch("ecu_high", False, seconds)
        if not (passes or self.gate.high) or (excess_g < 0 and not (scaled and moved)):
            return False
        if plunges and at_zero:
            return False
        for ekf in filters:
            if plunges or self.gate.high:
                ekf.inflate(s.LOAD, 1.0)
                ekf.inflate(s.DRIFT, 0.3 * self.gate.high)
            ekf.update(ekf.innovation(measurement))
        return True

    @property
    def is_steady(self) -> bool:
        return self.agreed >= DEBOUNCE
