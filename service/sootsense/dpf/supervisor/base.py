"""What controlling a filter and monitoring one share: counts, regenerations, the level and the forecast."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Final

from sootsense.dpf.diagnostics.conditions import Conditions, Credit
from sootsense.dpf.diagnostics.faults import FAULTS, Journal
from sootsense.dpf.diagnostics.regeneration import Stage
from sootsense.dpf.observer.estimate import Estimate
from sootsense.dpf.status import Level, with_faults
from sootsense.dpf.supervisor.backstops import Ash, Backstops
from sootsense.dpf.supervisor.forecast import Forecaster, Prospect, duty_of
from sootsense.dpf.supervisor.history import HALF, Episode, History
from sootsense.dpf.supervisor.levels import LADDER, Ladder
from sootsense.dpf.supervisor.request import Requester
from sootsense.dpf.tuning import Amount, Tuning

TELLING_RATIO: Final = 0.1  # below this, an ECU's load has too few steps to show a burn


@dataclass(slots=True)
class EcuView:
    """What a monitor last heard, and how fast the ECU's load rises for each unit of the model's soot."""

    ratio: Amount | None = None
    soot_g: Amount | None = None
    need: int | None = None
    age_s: Amount = 0.0  # of running, since it last gave its load, or its need if it never has
    gave_load: bool = False
    rise: float = 0.0
    soot: Amount = 0.0


@dataclass(slots=True)
class SupervisorState:
    level: Level = Level.UNKNOWN
    latched_g: Amount | None = None  # the load that latched `service`, for as long as the limit agrees
    basis: str = ""  # the mode and the model that the forecast was learned under
    requester: Requester = field(default_factory=Requester)
    episode: Episode | None = None
    history: History = field(default_factory=History)
    backstops: Backstops = field(default_factory=Backstops)
    ash: Ash = field(default_factory=Ash)
    forecaster: Forecaster = field(default_factory=Forecaster)
    ecu: EcuView = field(default_factory=EcuView)


class Supervisor(ABC):
    def __init__(self, state: SupervisorState, estimate: Estimate, tuning: Tuning, journal: Journal) -> None:
        self.state, self.estimate, self.tuning, self.journal = state, estimate, tuning, journal
        self.ladder = Ladder(tuning.settings)
        self.alarm = False  # for a cause other than the level or a fault
        self.pending = False
        self.words: str | None = None  # a better reason than the level's own
        basis = f"{tuning.settings.mode} {tuning.model.digest if tuning.model else ''}"
        if basis != state.basis:
            state.basis, state.forecaster, state.ecu = basis, Forecaster(), EcuView()

    def step(self, now: Conditions, estimate: Estimate) -> None:
        state = self.state
        if now.heating.on and (state.episode is None or state.episode.ended_s):
            self._begin(now)  # from the load as it was before this interval
        self.estimate = estimate
        exposure = self._absorb(now)
        if state.episode:
            self._follow(state.episode, now, exposure)
        if now.soot.unseen_s:
            state.backstops.count_unseen(now.soot.unseen_s)
        if now.running:
            self._count_running(now)
        if not self._carries_on(now):
            self.decide(now, now.duration_s)

    def decide(self, now: Conditions, duration_s: float = 0.0, afresh: bool = False) -> None:
        """`afresh`: with no hysteresis."""
        state, previous = self.state, self.state.level
        if afresh:
            state.level = Level.UNKNOWN
        state.level = self._decide(now, duration_s)
        if state.level is not previous:
            self.journal.note(
                "level",
                level=state.level.value,
                previous=previous.value,
                soot_g=self.soot_g,
                reason=self.reason,
            )

    def service(self, clears_ash: bool) -> None:
        """A person has said what the load is, so nothing that was decided before holds."""
        state = self.state
        state.requester.start_afresh(self.journal)
        state.history.clear_failures(self.journal)
        state.history.since_completed_h = None
        state.latched_g, state.episode, state.backstops = None, None, Backstops()
        if clears_ash:
            state.ash, state.history = Ash(), History()

    def ask(self) -> None:
        raise ValueError("in monitor mode, only the ECU starts a regeneration")

    @property
    def reason(self) -> str:
        gravest = [FAULTS[name].words for name in self.journal.active()[:1]]
        return with_faults(self.words or LADDER[self.state.level].words, gravest)

    @property
    def request(self) -> bool:
        return False

    @property
    def headroom_g(self) -> float:
        """The soot that may still come before the level or the request can change."""
        return float("inf")

    @property
    def calibrated(self) -> bool:
        return self.estimate.knowledge.calibrated

    @property
    @abstractmethod
    def soot_g(self) -> float | None: ...

    @property
    @abstractmethod
    def ratio(self) -> float | None: ...

    @property
    @abstractmethod
    def ecu_ratio(self) -> float | None:
        """The ECU's present figure, by which a regeneration is judged."""

    @abstractmethod
    def prospect(self) -> Prospect | None: ...

    @abstractmethod
    def _absorb(self, now: Conditions) -> float:
        """Returns the interval's exposure to a regeneration."""

    @abstractmethod
    def _decide(self, now: Conditions, duration_s: float) -> Level: ...

    @abstractmethod
    def _conclude(self, episode: Episode, left: float) -> tuple[str, float]:
        """The outcome, and the share of the load that is left. `left` is by the ECU, or else the burn law."""

    @abstractmethod
    def _carries_on(self, now: Conditions) -> bool:
        """Whether the last decision is sure to stand, which saves making it again every second."""

    def _awaits_witness(self, episode: Episode) -> bool:
        return False

    def _begin(self, now: Conditions) -> None:
        if self.state.episode and not self.state.episode.withheld:
            self._close(self.state.episode)
        ecu = self.ecu_ratio
        telling = ecu if ecu is not None and ecu >= TELLING_RATIO else None
        self.state.episode = Episode(now.sign or "status", self.soot_g, self.ratio, telling)

    def _follow(self, episode: Episode, now: Conditions, exposure: float) -> None:
        if now.credit is Credit.REVOKED or "regeneration_stuck" in self.journal.faults:
            self.state.episode = None
        elif now.stage is Stage.NONE:
            episode.ended_s += max(now.duration_s, 1e-3)
            episode.withheld = now.credit is Credit.WITHHELD and self.tuning.settings.mode == "control"
            if not (episode.withheld or self._awaits_witness(episode)):
                self._close(episode)
        elif now.heating.on:
            episode.follow(now, exposure)
            if now.stage is Stage.STARTED:
                episode.started = True
                self.journal.note(
                    "regeneration_started", soot_g=episode.before_g, learned_from=episode.learned_from
                )

    def _close(self, episode: Episode) -> None:
        state, ecu = self.state, self.ecu_ratio
        state.episode = None
        if not episode.started:
            return
        by_ecu = episode.ecu_before is not None and ecu is not None
        outcome, left = self._conclude(episode, ecu / episode.ecu_before if by_ecu else episode.remaining)  # type: ignore[operator]
        state.history.record(episode, outcome, self.soot_g, self.ratio, self.journal)
        state.backstops.unburned *= min(left, 1.0)
        if outcome == "completed" and state.backstops.unburned <= HALF:
            state.backstops = Backstops()

    def _count_running(self, now: Conditions) -> None:
        state, duration_s = self.state, now.duration_s
        state.backstops.count(duration_s, now.signals)
        state.ash.count(duration_s, now.signals, self.tuning, self.journal)
        if state.history.since_completed_h is not None:
            state.history.since_completed_h += duration_s / 3600
        if not (now.heating.on or now.unobserved):
            knowledge, duty = self.estimate.knowledge, duty_of(now.heating.bed_c, now.load)
            soot_g = now.soot.seen_g if self.tuning.model else now.soot.guessed_g
            soot = soot_g * knowledge.gain / knowledge.mean_gain
            state.forecaster.observe(duty, soot, self.estimate.passive, duration_s)
