"""Control mode: from the observer's load to a level, and a request to regenerate."""

from math import exp, hypot, inf
from typing import Final

from sootsense.dpf.diagnostics.conditions import Conditions
from sootsense.dpf.observer.estimate import WIDEST_LOG
from sootsense.dpf.status import Level
from sootsense.dpf.supervisor.base import Supervisor
from sootsense.dpf.supervisor.calm import Calm
from sootsense.dpf.supervisor.forecast import Outlook, Prospect
from sootsense.dpf.supervisor.history import HALF, THOROUGH, Episode
from sootsense.dpf.supervisor.levels import LADDER, RANK, ROUNDING
from sootsense.dpf.supervisor.request import REQUESTING, Facts, Phase

DONE_SLACK: Final = 1.25  # a regeneration that ends this near done_ratio has done its job
BLIND_DONE_SHARE: Final = 0.04  # left by the burn law, so that a burn half as fast still leaves only 20 %
JUST_REGENERATED_H: Final = 0.25
WITNESS_WAIT_S: Final = 600.0  # for the pressure drop to say what a regeneration left
TELLING_RATIO: Final = 0.3  # below this, too little of the pressure drop is the cake's to show a burn
GAIN_CHANGE: Final = 0.1  # relative: what a learned gain may yet move by, with the fuel

# While the sensor calibrates itself, its error may be large, and its grave verdicts allow for that.
SURE_SIGMAS: Final = 2.8  # that the load is under the limit, for `ok`, or over `service`, to latch
SELF_TAUGHT_SIGMA: Final = (
    0.17  # the least, for `ok`: such a law is now and then much further out than it knows
)
START_SIGMAS: Final = 2.3  # that it is under `service`, to begin a burn
START_WINDOW: Final = 1.15  # but a burn may always begin this soon after it became due

# Why a wanted regeneration is not requested.
HELD_BACK: Final = (
    "requests are inhibited",
    "the filter may be too full to burn safely; weigh it",
    "the engine is not running",
    "the engine is running",
    "the request is resting",
)


class Control(Supervisor):
    _calm: Calm | None = None

    @property
    def request(self) -> bool:
        return self.state.requester.phase is REQUESTING

    @property
    def soot_g(self) -> float | None:
        return self.estimate.soot_g if self.estimate.known else None

    @property
    def ratio(self) -> float | None:
        return self.estimate.soot_g / self.tuning.limit_g if self.estimate.known else None

    @property
    def ecu_ratio(self) -> float | None:
        soot_g = None if "ecu_low" in self.journal.faults else self.estimate.ecu_g
        return None if soot_g is None else soot_g / self.tuning.limit_g

    @property
    def headroom_g(self) -> float:
        if (ratio := self.ratio) is None:
            return super().headroom_g
        estimate, caution, limit_g = self.estimate, self.tuning.settings.caution_sigmas, self.tuning.limit_g
        room_g = self.ladder.headroom(ratio, estimate.bound_g(caution) / limit_g) * limit_g
        # Each gram raises the bound by its own doubt too.
        spread = caution * min(max(estimate.spread, estimate.knowledge.gain_sigma), WIDEST_LOG)
        return room_g / (exp(spread) * (1 + spread))

    def prospect(self) -> Prospect | None:
        if (soot_g := self.soot_g) is None:
            return None
        estimate, settings, limit_g = self.estimate, self.tuning.settings, self.tuning.limit_g
        knowledge, limit_at_g = estimate.knowledge, settings.required_ratio * limit_g
        if knowledge.measured:
            # Corrections hold the doubt at its share of the load, but they move the estimate.
            required_g = limit_at_g * exp(-settings.caution_sigmas * knowledge.grams_sigma)
            outlook = Outlook(knowledge.mean_gain, hypot(knowledge.rate_sigma, GAIN_CHANGE), 0.05 * limit_g)
        else:
            low_g, high_g = 0.0, limit_at_g
            for _ in range(20):
                more_g = (low_g + high_g) / 2
                is_over = estimate.bound_g(settings.caution_sigmas, more_g) >= limit_at_g
                low_g, high_g = (low_g, more_g) if is_over else (more_g, high_g)
            required_g, outlook = soot_g + low_g, Outlook(knowledge.mean_gain, 0.0, 0.0)
        return Prospect(soot_g, required_g, settings.service_ratio * limit_g, outlook)

    def ask(self) -> None:
        """For a regeneration, which then obeys every rule of any other."""
        requester = self.state.requester
        refusals = {
            "the load is unknown, or too high to burn safely": requester.phase is Phase.BLOCKED,
            HELD_BACK[0]: requester.inhibited,
            HELD_BACK[1]: self._may_be_overloaded(),
            "the filter is too hot": "over_temperature" in self.journal.faults,
            HELD_BACK[-1]: requester.phase is Phase.RESTING,
        }
        if why := next((words for words, holds in refusals.items() if holds), None):
            raise ValueError(why)
        self.state.backstops.asked = True

    def _absorb(self, now: Conditions) -> float:
        if now.running and now.dp_kpa is not None and not now.heating.on:
            self.state.backstops.watch_pressure(now.dp_kpa, now.duration_s, self.tuning)
        return self.estimate.active

    def _decide(self, now: Conditions, duration_s: float) -> Level:
        state, settings = self.state, self.tuning.settings
        ratio, reaches = self.estimate.soot_g / self.tuning.limit_g, self.ladder.reaches
        phase, self.ladder.clearance = state.requester.phase, inf
        level, overloaded = self._level(ratio)
        backstop = self._backstop()
        self.words = None
        if backstop and level in (Level.OK, Level.ADVISED):
            level, self.words = Level.REQUIRED, backstop
        elif level is Level.REQUIRED and not reaches(
            ratio, settings.required_ratio - settings.hysteresis_ratio
        ):
            self.words = "the load may have reached the limit, given its uncertainty"

        requester, due = state.requester, LADDER[level].requests
        facts = Facts(
            unsafe=overloaded or level in (Level.UNKNOWN, Level.SERVICE),
            risky=due and self._may_be_overloaded(),
            due=due,
            burned_down=not due and reaches(settings.done_ratio, ratio) and not self._has_more_to_burn(now),
            able=now.running if settings.regenerates == "running" else self._is_parked(now),
            too_hot="over_temperature" in self.journal.faults,
            regenerating=now.regenerating or state.episode is not None,
        )
        requester.step(facts, duration_s, settings, self.journal)
        state.backstops.asked &= requester.phase in (Phase.WAITING, Phase.REQUESTING)
        self.pending = requester.wants and not facts.regenerating
        self.alarm = requester.wants and (requester.inhibited or (facts.risky and not requester.request))
        if overloaded and level is Level.URGENT:
            self.words = "the estimate is too high to burn safely, but is not certain; check the load"
        elif requester.wants:
            words = self.words or (LADDER[level].words if due else "the load is not burned down")
            holds = (requester.inhibited, facts.risky, not (facts.able or now.running), not facts.able, True)
            held = next(why for why, on in zip(HELD_BACK, holds, strict=True) if on)
            self.words = words if requester.request else f"{words}, but {held}"
        is_steady = level is state.level and requester.phase is phase
        self._calm = Calm.around(self, now, facts) if is_steady else None
        return level

    def _carries_on(self, now: Conditions) -> bool:
        return self._calm is not None and self._calm.carries_on(self, now)

    @property
    def _latest_g(self) -> float:
        """A slow leak in a hose looks like a cleaner fuel, so corrections may delay a request only so far."""
        settings = self.tuning.settings
        return (settings.urgent_ratio + settings.service_ratio) / 2 * self.tuning.limit_g

    def _utmost(self, ratio: float) -> float:
        """The highest that the load could well be while the sensor calibrates itself."""
        spread = min(self.estimate.spread, self.estimate.knowledge.grams_sigma, WIDEST_LOG)
        if not self.tuning.pressure:
            spread = max(spread, SELF_TAUGHT_SIGMA)
        sigma = self.estimate.sigma_g / self.tuning.limit_g
        return max(ratio * exp(SURE_SIGMAS * spread), ratio + SURE_SIGMAS * sigma)

    def _level(self, ratio: float) -> tuple[Level, bool]:
        """The level by the load alone, and whether the estimate is too high to burn."""
        state, estimate = self.state, self.estimate
        settings, limit_g = self.tuning.settings, self.tuning.limit_g
        service_g = (settings.service_ratio - ROUNDING) * limit_g
        if state.latched_g is not None and state.latched_g < service_g:  # the limit has been corrected
            state.latched_g = None
        if not estimate.known:
            return Level.UNKNOWN if state.latched_g is None else Level.SERVICE, False
        cautious = estimate.bound_g(settings.caution_sigmas) / limit_g
        level = self.ladder.level(ratio, cautious, min(state.level, Level.URGENT, key=RANK.__getitem__))
        if level is Level.OK and self._is_self_calibrating():
            held = settings.hysteresis_ratio * (state.level is not Level.OK)
            if self.ladder.reaches(self._utmost(ratio), settings.required_ratio - held):
                level = Level.ADVISED
        overloaded = level is Level.SERVICE
        if overloaded and not self._is_disputed():
            in_doubt = self._is_self_calibrating() or (self.tuning.model and self.tuning.model.generic)
            sure_g = estimate.bound_g(-SURE_SIGMAS) if in_doubt and estimate.spread else estimate.soot_g
            if self._reaches_g(sure_g - estimate.guessed_g, service_g):
                state.latched_g = max(state.latched_g or 0.0, sure_g - estimate.guessed_g)
        if state.latched_g is not None:
            return Level.SERVICE, overloaded
        return Level.URGENT if overloaded else level, overloaded

    def _is_disputed(self) -> bool:
        """The pressure drop and an estimate beyond `service` disagree, and either may be wrong."""
        pressure_g, settings = self.estimate.pressure_g, self.tuning.settings
        reads_low = pressure_g is not None and pressure_g < settings.urgent_ratio * self.tuning.limit_g
        return reads_low or not self.journal.faults.isdisjoint(("pressure_high", "pressure_low"))

    def _is_parked(self, now: Conditions) -> bool:
        return not now.running and "bus_silent" not in self.journal.faults

    def _is_self_calibrating(self) -> bool:
        return self.estimate.knowledge.by_pressure and self.tuning.settings.caution_sigmas > 0

    def _may_be_overloaded(self) -> bool:
        if not self._is_self_calibrating():
            return False
        estimate, settings, limit_g = self.estimate, self.tuning.settings, self.tuning.limit_g
        late_g = START_WINDOW * settings.required_ratio * limit_g
        is_late = self._reaches_g(estimate.bound_g(settings.caution_sigmas), late_g)
        return is_late and self._reaches_g(estimate.bound_g(START_SIGMAS), settings.service_ratio * limit_g)

    def _reaches_g(self, soot_g: float, edge_g: float) -> bool:
        """A rule that compares a load in any other way is judged only once a block: see `Calm`."""
        return self.ladder.reaches(soot_g / self.tuning.limit_g, edge_g / self.tuning.limit_g)

    def _backstop(self) -> str | None:
        state, tuning, journal = self.state, self.tuning, self.journal
        backstops, episode, settings = state.backstops, state.episode, tuning.settings
        if self.calibrated and self._reaches_g(self.estimate.sources.get("model", 0.0), self._latest_g):
            return "the model alone puts the load well over the limit"
        if episode and episode.remaining <= min(settings.done_ratio, THOROUGH):
            return None
        if backstops.pressure_is_high and (since_h := state.history.since_completed_h) is not None:
            # Burning again would not help, and would never stop.
            if since_h < JUST_REGENERATED_H:
                journal.set_fault("back_pressure", True)
        elif "back_pressure" in journal.faults and backstops.hours > JUST_REGENERATED_H:
            journal.set_fault("back_pressure", False)
        return backstops.due(tuning, self.calibrated, heed_pressure="back_pressure" not in journal.faults)

    def _has_more_to_burn(self, now: Conditions) -> bool:
        """The load may be several times the estimate, so a burn that has begun must take most of it.

        One that nothing measures goes on for longer still, since at light load it lights off late.
        """
        episode, settings = self.state.episode, self.tuning.settings
        if (
            episode is None
            or episode.ended_s
            or self.state.requester.requested_s >= 0.9 * settings.longest_request_s
        ):
            return False
        if episode.peak_temp_c is None and episode.ecu_before is None:
            return episode.remaining > BLIND_DONE_SHARE
        # A filter that is nearly clean also shows the observer its clean resistance.
        share = settings.done_ratio / (2 if self._is_self_calibrating() else 1)
        return episode.ecu_before is None and episode.remaining * self.state.backstops.unburned > share

    def _awaits_witness(self, episode: Episode) -> bool:
        waits = self.estimate.knowledge.by_pressure and not self.estimate.fresh and episode.ecu_before is None
        return waits and episode.started and episode.was_ample and episode.ended_s < WITNESS_WAIT_S

    def _conclude(self, episode: Episode, left: float) -> tuple[str, float]:
        estimate, settings = self.estimate, self.tuning.settings
        if episode.ecu_before is None and estimate.fresh and (episode.before_ratio or 0.0) >= TELLING_RATIO:
            left = estimate.soot_g / (episode.before_g or 1.0)
        done_g = DONE_SLACK * settings.done_ratio * self.tuning.limit_g
        ran_its_course = episode.remaining * self.state.backstops.unburned <= THOROUGH and left <= HALF
        outcome = episode.outcome(left, ran_its_course or (estimate.known and estimate.soot_g <= done_g))
        if outcome == "ineffective":
            self.state.requester.hold_off_s = settings.rest_s
        return outcome, left
