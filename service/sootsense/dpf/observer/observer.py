"""The load: soot in and soot burned at every interval, and a step of the Kalman filter once a block."""

from math import exp
from typing import Any, Final

from sootsense.dpf.diagnostics.conditions import NO_SOOT, REVOKED, SETTLED, WITHHELD, Conditions, Credit
from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.diagnostics.regeneration import Stage
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer import weighing
from sootsense.dpf.observer.block import BLOCK_S, BURNING_BLOCK_S, CALM_BLOCK_S, BlockBuilder
from sootsense.dpf.observer.ecu import EcuSource
from sootsense.dpf.observer.estimate import Estimate
from sootsense.dpf.observer.learner import Learner
from sootsense.dpf.observer.pressure import ZeroReader
from sootsense.dpf.observer.priors import Priors
from sootsense.dpf.observer.progress import knowledge_of
from sootsense.dpf.observer.projection import GUESS_SIGMA, Projection
from sootsense.dpf.observer.state import Account, ObserverState
from sootsense.dpf.physics.burn import Exposure
from sootsense.dpf.tuning import Tuning

FOUND_RATIO: Final = 0.2  # of the limit: an unknown load is known once it is this certain
SEARCH_BLOCK_S: Final = 10.0  # while an ECU can settle an unknown load
FUEL_SIGMA_PER_PCT: Final = 0.005  # studies put B20's effect anywhere from 10 to 25 %
NO_HEAT_S: Final = 600.0  # a flag that has brought no heat for so long does not disturb the pressure drop
WARM_UP_S: Final = 600.0  # the engine's time constants
COOL_DOWN_S: Final = 7200.0
OTHER_FLOW_S: Final = 300.0  # a shorter spell on the flow's other source is no change of source
_NO_EXPOSURE: Final = Exposure()


class Observer:
    def __init__(self, state: ObserverState, tuning: Tuning, journal: Journal) -> None:
        self.state, self._tuning, self._journal = state, tuning, journal
        self._priors = Priors.of(tuning)
        is_first_start, basis = not (state.known or state.main), state.basis.get("engine")
        self._learner = Learner(state, self._priors, journal)
        self._block, self._zero, self._soot = BlockBuilder(), ZeroReader(), NO_SOOT
        self._heated = False  # in the open block
        self._burned = self._withheld = self._fresh = False
        self._project()
        if is_first_start:
            self.lose_load()
        elif basis not in (None, state.basis["engine"]):
            self._doubt_old_gain()

    def step(self, now: Conditions) -> Estimate:
        state, running, heating = self.state, now.running, now.heating.on
        if heating and not state.burner.heated_s:
            self.flush()  # so that the pressure drop before a regeneration is not lost
        exposure = _NO_EXPOSURE
        if running or heating:
            exposure = state.burner.expose(now.heating, now.duration_s, self._tuning)
            if exposure.early or (heating and not (exposure.claimed and state.burner.heated_s > NO_HEAT_S)):
                self._heated = True
        elif now.stage is Stage.NONE:
            state.burner.heated_s = 0.0
        if running:
            self._listen(now)
        else:
            state.warmth *= exp(-now.duration_s / COOL_DOWN_S)

        projection, block, self._soot = self._projection, self._block, now.soot
        projection.add(now.soot, exposure)
        block.add(now, exposure)
        if projection.active:
            self._burned, self._fresh = True, False
        if block.age_s >= self._block_s() or (block.rows and not (running or heating)):
            self.flush()

        self._settle_credit(now.credit)
        if self._burned and now.stage is Stage.NONE and not (projection.active or self._withheld):
            self._end_regeneration()
        if (not running or self._zero.stood_s) and (zero := self._zero.step(now)):
            self.flush()
            self._learner.read_zero(zero)
            self._project()
        return self._projection.estimate(
            now.soot, self._withheld, self._fresh, projection.active, projection.passive
        )

    def estimate(self) -> Estimate:
        return self._projection.estimate(self._soot, self._withheld, self._fresh, 0.0, 0.0)

    def flush(self) -> None:
        """End the open block: predict, and correct by each measurement that it holds."""
        state, learner, account = self.state, self._learner, self.state.account
        builder, self._block, heated, self._heated = self._block, BlockBuilder(), self._heated, False
        if not (builder.rows or builder.seen_g or builder.guessed_g):
            return
        block, measured = builder.build(learner.duty, 1 - state.warmth), self._projection.knowledge.measured
        self._projection.close(block)
        learner.predict(block, measured)
        if account.doubt_g and measured:
            learner.add(0.0, account.doubt_g)
            account.doubt_g = 0.0
        if learner.correct(block, heated) and (state.pressure.proven or self._tuning.ecu_full_g):
            account.guessed_g, self._fresh = 0.0, True
        if account.ledger.hours >= weighing.SHORTEST_LOADING_H:
            state.before_weighing = None
        state.warmth = 1 - (1 - state.warmth) * exp(-block.seconds / WARM_UP_S)
        self._project()
        if not state.known and self._fresh:
            if state.ecu.is_steady and state.ecu.is_used(self._tuning, self._journal):
                self._find_load("ecu")
            elif self._projection.knowledge.by_pressure and (self._tuning.pressure or state.weighings):
                self._find_load("pressure")

    def set_load(self, soot_g: float, estimate: bool) -> dict[str, Any]:
        """Returns what the history should keep of it."""
        self.flush()
        state, ledger = self.state, self.state.account.ledger
        loaded = ledger.hours >= weighing.SHORTEST_LOADING_H and (state.known or state.pressure.proven)
        withdrawn_g = ledger.start_g if state.before_weighing and not loaded else None
        weighed = self._learner.set_load(soot_g, loaded, estimate)
        state.account = Account(soot_g)
        if not estimate:
            state.account.ledger.start_g = soot_g
            state.account.weighed_sigma_g = self._tuning.limit_g * self._learner.main.sigma(s.LOAD)
        state.known, state.ecu, state.pressure.soot_g = True, EcuSource(), None
        state.stale &= not weighed
        self._soot, self._withheld, self._burned, self._fresh = NO_SOOT, False, False, False
        self._project()
        if estimate:
            return {"balance": None, "weighing": False, "estimate": True, "withdrawn_g": withdrawn_g}
        return {"balance": ledger.describe(self._tuning), "weighing": weighed}

    def lose_load(self) -> None:
        """Go on estimating from the fullest that a working filter can be, to see when it becomes certain."""
        soot_g = self._tuning.settings.service_ratio * self._tuning.limit_g
        for ekf in self._learner.filters:
            weighing.place(ekf, soot_g, self._tuning.limit_g, self._priors)
        self.state.known, self.state.account = False, Account(soot_g)
        self._project()

    def renew(self, replaced: bool) -> None:
        """Straight after `set_load`."""
        self._learner.renew(replaced)
        self._project()

    def change_fuel(self, change_pct: float) -> None:
        self.flush()
        for ekf in self._learner.filters:
            ekf.inflate(s.WANDER, FUEL_SIGMA_PER_PCT * abs(change_pct))
        self._project()

    def resume(self, off_s: float) -> None:
        self.state.warmth *= exp(-off_s / COOL_DOWN_S)
        self.state.heat.tracking = False

    def save(self) -> None:
        """The open block's soot is in the load. Its readings, at most three minutes of them, are not kept."""
        self.state.soot_g = self._projection.soot_g
        self._learner.save()

    def _project(self) -> None:
        knowledge = knowledge_of(self._learner, self.state, self._priors, self._journal)
        self._projection = Projection(self._learner, self.state, knowledge, self._tuning)
        state = self.state
        has_settled = self._fresh and not (state.pressure.main_gate.run or state.pressure.settle_s)
        is_calm = state.known and not self._learner.trial and (has_settled or not state.has_pressure)
        is_calm &= state.ecu.soot_g is None and state.usual_s > 0
        self._usual_block_s = CALM_BLOCK_S if is_calm else BLOCK_S

    def _block_s(self) -> float:
        if not self.state.known and self.state.ecu.is_used(self._tuning, self._journal):
            return SEARCH_BLOCK_S
        return BURNING_BLOCK_S if self._heated else self._usual_block_s

    def _listen(self, now: Conditions) -> None:
        state = self.state
        state.ecu.listen(now, self._tuning)
        state.has_pressure = now.dp_kpa is not None and now.heating.bed_c is not None
        state.has_outlet = now.inlet_c is not None and now.outlet_c is not None
        if now.flow_kg_h is None or now.flow_measured == state.flow_measured:
            state.other_flow_s = 0.0
            return
        state.other_flow_s += now.duration_s
        if state.flow_measured is not None:
            if state.other_flow_s < OTHER_FLOW_S:
                return
            self.flush()
            self._learner.rewire()
            self._project()
        state.flow_measured = now.flow_measured

    def _settle_credit(self, credit: Credit) -> None:
        account = self.state.account
        if credit is SETTLED:
            account.on_trust_g = 0.0
        elif credit is REVOKED and (burned_g := account.on_trust_g):
            self.flush()
            self._learner.add(burned_g, GUESS_SIGMA * burned_g / 2)
            account.open_loop_g += burned_g
            account.guessed_g += burned_g
            account.on_trust_g, account.ledger.start_g, self._burned = 0.0, None, False
            self._project()
        self._withheld = credit is WITHHELD

    def _end_regeneration(self) -> None:
        self.flush()
        self._burned, self.state.regenerated = False, True
        self.state.heat.regenerations += self.state.heat.tracking
        self._learner.settle_gain()
        self._project()
        if not self.state.known:
            self._find_load("regeneration")

    def _find_load(self, source: str) -> None:
        state, soot_g = self.state, self._projection.soot_g
        if self.estimate().sigma_g <= FOUND_RATIO * self._tuning.limit_g:
            state.known, state.account = True, Account(soot_g, ledger=state.account.ledger)
            self._journal.note("load_found", soot_g=soot_g, source=source)

    def _doubt_old_gain(self) -> None:
        """The load is kept. If a new calibration says that it should be higher, that goes into its doubt."""
        account, tuning = self.state.account, self._tuning
        ledger = account.ledger
        if ledger.start_g is not None and tuning.calibrated:
            load_g = ledger.carried * ledger.start_g + ledger.model_g * tuning.gain * tuning.fuel_factor(0.0)
            account.doubt_g = max(account.doubt_g, load_g - self._learner.soot_g)
