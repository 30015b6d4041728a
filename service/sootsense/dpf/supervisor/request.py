"""When to ask for a regeneration: one state machine, as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Final, NamedTuple

from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.settings import FilterSettings
from sootsense.dpf.tuning import Amount

# A request that drops stays off for a while, and twice as long each time unless it held steady.
SHORTEST_OFF_S: Final = 5.0
LONGEST_OFF_S: Final = 300.0
STEADY_S: Final = 300.0


class Phase(StrEnum):
    IDLE = "idle"
    WAITING = "waiting"  # a regeneration is wanted, but this is not the moment
    REQUESTING = "requesting"
    RESTING = "resting"
    BLOCKED = "blocked"  # burning could melt the filter


REQUESTING: Final = Phase.REQUESTING  # looking a member up on its class is slow


class Facts(NamedTuple):
    unsafe: bool  # the load is unknown, or at the service level
    risky: bool  # it may be at the service level, so no burn is begun
    due: bool
    burned_down: bool
    able: bool  # the engine runs, or stands if the filter regenerates parked
    too_hot: bool
    regenerating: bool


Condition = Callable[["Requester", Facts, FilterSettings], bool]
CONDITIONS: Final[dict[str, Condition]] = {
    "unsafe": lambda _, facts, __: facts.unsafe,
    "safe": lambda _, facts, __: not facts.unsafe,
    "due": lambda _, facts, __: facts.due,
    "burned down": lambda _, facts, __: facts.burned_down and not facts.due,
    "too hot": lambda _, facts, __: facts.too_hot,
    "too long": lambda me, _, settings: me.requested_s >= settings.longest_request_s,
    "engine not running": lambda _, facts, settings: not facts.able and settings.regenerates == "running",
    "engine running": lambda _, facts, __: not facts.able,
    "inhibited": lambda me, _, __: me.inhibited,
    "free to start": lambda me, facts, _: (
        facts.able and not (facts.risky or facts.too_hot or me.inhibited or me.hold_off_s)
    ),
    "rested": lambda me, _, __: not me.hold_off_s,
}

# In each phase, the first condition that holds gives the next phase.
TRANSITIONS: Final[dict[Phase, dict[str, Phase]]] = {
    Phase.IDLE: {"unsafe": Phase.BLOCKED, "due": Phase.WAITING},
    Phase.WAITING: {"unsafe": Phase.BLOCKED, "burned down": Phase.IDLE, "free to start": Phase.REQUESTING},
    Phase.REQUESTING: {
        "unsafe": Phase.BLOCKED,
        "burned down": Phase.IDLE,
        "too hot": Phase.RESTING,
        "too long": Phase.RESTING,
        "engine not running": Phase.WAITING,
        "engine running": Phase.WAITING,
        "inhibited": Phase.WAITING,
    },
    Phase.RESTING: {"unsafe": Phase.BLOCKED, "burned down": Phase.IDLE, "rested": Phase.WAITING},
    Phase.BLOCKED: {"safe": Phase.IDLE},
}


@dataclass(slots=True)
class Requester:
    phase: Phase = Phase.BLOCKED
    inhibited: bool = False
    requested_s: Amount = 0.0  # in this attempt, pauses aside
    unanswered_s: Amount = 0.0
    steady_s: Amount = 0.0  # since the request last came on
    hold_off_s: Amount = 0.0
    next_off_s: Amount = SHORTEST_OFF_S

    @property
    def request(self) -> bool:
        return self.phase is REQUESTING

    @property
    def wants(self) -> bool:
        return self.phase not in (Phase.IDLE, Phase.BLOCKED)

    def step(self, facts: Facts, duration_s: float, settings: FilterSettings, journal: Journal) -> None:
        self._pass_time(facts, duration_s, settings, journal)
        # Several moves can be due at once, as from blocked to requesting. No condition leads round a loop.
        while cause := next(
            (name for name in TRANSITIONS[self.phase] if CONDITIONS[name](self, facts, settings)), None
        ):
            self._move(cause, settings, journal)

    def wait(self, facts: Facts, duration_s: float, settings: FilterSettings, journal: Journal) -> bool:
        """In place of `step`, while the facts stay the same. False, with nothing done, if time is up."""
        if self.hold_off_s or self.phase is REQUESTING:
            if (
                0 < self.hold_off_s <= duration_s
                or self.requested_s + duration_s >= settings.longest_request_s
            ):
                return False
            self._pass_time(facts, duration_s, settings, journal)
        return True

    def start_afresh(self, journal: Journal) -> None:
        """A person has said what the load is, so nothing that was decided before holds."""
        if self.request:
            journal.note("request", request=False, cause="load set")
        self.phase, self.next_off_s = Phase.IDLE, SHORTEST_OFF_S
        self.requested_s = self.unanswered_s = self.hold_off_s = 0.0

    def _pass_time(self, facts: Facts, duration_s: float, settings: FilterSettings, journal: Journal) -> None:
        self.hold_off_s = self.hold_off_s - duration_s if self.hold_off_s > duration_s else 0.0
        if not (self.phase is REQUESTING and facts.able):
            return
        self.requested_s += duration_s
        self.steady_s += duration_s
        before_s = self.unanswered_s
        self.unanswered_s = 0.0 if facts.regenerating else before_s + duration_s
        if before_s < settings.ignored_after_s <= self.unanswered_s:
            journal.note("request_ignored", unanswered_s=self.unanswered_s)

    def _move(self, cause: str, settings: FilterSettings, journal: Journal) -> None:
        was_requesting, self.phase = self.request, TRANSITIONS[self.phase][cause]
        if self.request != was_requesting:
            journal.note("request", request=self.request, cause=cause)
        if was_requesting and cause != "inhibited":
            off_s = SHORTEST_OFF_S if self.steady_s >= STEADY_S else self.next_off_s
            self.hold_off_s, self.next_off_s = off_s, min(2 * off_s, LONGEST_OFF_S)
            self.steady_s = 0.0
        if self.phase is Phase.RESTING:
            self.hold_off_s = settings.rest_s
            journal.note("request_rested", cause=cause, rest_s=settings.rest_s)
        if cause in ("too long", "burned down"):
            journal.set_fault("request_timed_out", cause == "too long")
        if self.phase not in (Phase.WAITING, Phase.REQUESTING):
            self.requested_s = self.unanswered_s = 0.0
