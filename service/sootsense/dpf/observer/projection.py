"""Between two steps of the Kalman filter: its load, carried forward by the process step at every interval."""

from math import expm1, hypot
from typing import Final

from sootsense.dpf.diagnostics.gaps import Soot
from sootsense.dpf.observer import ecu, pressure
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.block import Block
from sootsense.dpf.observer.estimate import Estimate, Knowledge
from sootsense.dpf.observer.learner import Learner
from sootsense.dpf.observer.progress import UNMODELLED_SIGMA
from sootsense.dpf.observer.state import ObserverState
from sootsense.dpf.observer.transition import burn_factors, gain_slopes
from sootsense.dpf.physics.burn import Exposure
from sootsense.dpf.physics.process import survival
from sootsense.dpf.tuning import Tuning

GUESS_SIGMA: Final = 0.5  # relative, of soot that was bridged or put back
MOST_DOUBT_RATIO: Final = 0.1  # most long silences are parking, which must not bring a request by itself
UNMODELLED_RATIO: Final = 0.01  # of the limit: as UNMODELLED_SIGMA, for a nearly clean filter


class Projection:
    def __init__(self, learner: Learner, state: ObserverState, knowledge: Knowledge, tuning: Tuning) -> None:
        main, limit_g = learner.main, tuning.limit_g
        self.knowledge, self._state, self._learner, self._tuning = knowledge, state, learner, tuning
        self._start_g = learner.soot_g
        self._variance_g2, account = (limit_g * main.sigma(s.LOAD)) ** 2, state.account
        if not (knowledge.measured and account.ledger.hours):  # what a person gave is taken as given
            self._variance_g2 = max(self._variance_g2 - account.weighed_sigma_g**2, 0.0)
        elif knowledge.by_pressure:
            self._variance_g2 += (UNMODELLED_RATIO * limit_g) ** 2 + (UNMODELLED_SIGMA * self._start_g) ** 2
        else:  # the ECU is a model too, and averaging does not remove its error
            self._variance_g2 += (ecu.NOISE_RATIO * limit_g) ** 2
        self._covariance_g = limit_g * float(main.P[s.LOAD] @ gain_slopes(learner.duty))
        self._factors = Exposure(*map(float, burn_factors(main.x, knowledge.measured)))
        self._open_loop_share = tuning.gain * learner.settled_gain(learner.duty) / knowledge.gain
        self._added_g = self._guessed_g = self._exposure = 0.0
        self._old = self._new = 1.0  # the shares left of the first soot, and of the added
        self.active = self.passive = 0.0  # the last interval's exposures

    @property
    def soot_g(self) -> float:
        return self._start_g * self._old + self._added_g * self._new

    def add(self, soot: Soot, exposure: Exposure) -> None:
        gain, account, factors = self.knowledge.gain, self._state.account, self._factors
        added_g = (soot.seen_g + soot.guessed_g) * gain
        active, no2, early, oxygen, claimed = exposure
        self.active = active * factors.active + early * factors.early + claimed * factors.claimed
        self.passive = no2 * factors.no2 + oxygen * factors.oxygen
        if total := self.active + self.passive:
            account.on_trust_g -= (self.soot_g + added_g / 2) * expm1(-total)
            self._exposure += total
            self._old, self._new = survival(self._exposure)
        self._added_g += added_g
        self._guessed_g += soot.guessed_g * gain
        if soot.doubt_g:
            account.doubt_g = self._with_doubt(soot.doubt_g)

    def close(self, block: Block) -> None:
        """Enter the block in the account."""
        account, tuning, old, new = self._state.account, self._tuning, self._old, self._new
        settled = tuning.gain * self._learner.settled_gain(block.soot_duty)
        account.open_loop_g = account.open_loop_g * old + (block.seen_g + block.guessed_g) * settled * new
        account.guessed_g = account.guessed_g * old + self._guessed_g * new
        account.doubt_g *= old
        account.weighed_sigma_g *= old
        to_plain = 1 / tuning.fuel_factor(0.0)
        account.ledger.add(block.seen_g * to_plain, block.guessed_g * to_plain, old, new, block.seconds)

    def estimate(self, soot: Soot, withheld: bool, fresh: bool, active: float, passive: float) -> Estimate:
        """`soot` is the last interval's, for the silence that may be open."""
        state, account, knowledge, old = self._state, self._state.account, self.knowledge, self._old
        new_g, open_g = self._added_g * self._new, soot.open_g * knowledge.gain
        covariance_g = old * self._covariance_g + new_g * knowledge.gain_sigma * knowledge.gain_sigma
        variance_g2 = self._variance_g2 * old * old + new_g * (old * self._covariance_g + covariance_g)
        doubt_g = account.doubt_g
        if open_g or self._guessed_g or soot.open_doubt_g:
            doubt_g = hypot(self._with_doubt(soot.open_doubt_g), GUESS_SIGMA * (open_g + self._guessed_g))
        soot_g = self._start_g * old + new_g + open_g + (account.on_trust_g if withheld else 0.0)
        return Estimate(
            state.known,
            soot_g,
            variance_g2 if variance_g2 > 0 else 0.0,
            covariance_g,
            doubt_g,
            account.guessed_g * old + self._guessed_g + open_g,
            knowledge,
            account.open_loop_g * old + new_g * self._open_loop_share,
            state.pressure.soot_g if state.pressure.age_s < pressure.FRESH_S else None,
            state.ecu.soot_g if state.ecu.age_s < ecu.FRESH_S else None,
            fresh,
            active,
            passive,
        )

    def _with_doubt(self, model_g: float) -> float:
        doubt_g, most_g = self._state.account.doubt_g, MOST_DOUBT_RATIO * self._tuning.limit_g
        return max(min(doubt_g + model_g * self.knowledge.gain, most_g), doubt_g)
