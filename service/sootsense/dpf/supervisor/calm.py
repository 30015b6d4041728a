"""When the last decision is sure to stand, which saves making it again every second."""

from dataclasses import dataclass
from typing import Final, Self

from sootsense.dpf.diagnostics.conditions import Conditions
from sootsense.dpf.observer.estimate import Knowledge
from sootsense.dpf.supervisor.base import Supervisor
from sootsense.dpf.supervisor.request import Facts

LEVERAGE: Final = 15.0  # no bound on the load moves more than this many times as far as the load
MARGIN: Final = 0.002  # of the limit: how far a bound may move in a block while the load does not


@dataclass(slots=True)
class Calm:
    """What a decision rested on, and how far each figure may move. The observer's next block ends it."""

    facts: Facts
    running: bool
    knowledge: Knowledge
    doubt_g: float
    low_g: float
    high_g: float
    hours: float  # these four are where the next backstops trip
    fuel_l: float
    distance_km: float
    high_pressure_s: float

    @classmethod
    def around(cls, supervisor: Supervisor, now: Conditions, facts: Facts) -> Self | None:
        """Straight after a decision that changed nothing."""
        estimate, tuning, journal = supervisor.estimate, supervisor.tuning, supervisor.journal
        room_g = (supervisor.ladder.clearance - MARGIN) * tuning.limit_g / LEVERAGE
        if room_g <= 0 or facts.regenerating or journal.events or "back_pressure" in journal.faults:
            return None
        loads_g = estimate.soot_g - room_g, estimate.soot_g + room_g
        trips = supervisor.state.backstops.next_trips(tuning, supervisor.calibrated)
        return cls(facts, now.running, estimate.knowledge, estimate.doubt_g, *loads_g, *trips)

    def carries_on(self, supervisor: Supervisor, now: Conditions) -> bool:
        """Whether the decision stands. If so, the request's timers have counted the interval."""
        estimate, state, journal = supervisor.estimate, supervisor.state, supervisor.journal
        backstops = state.backstops
        return (
            estimate.knowledge is self.knowledge
            and estimate.doubt_g == self.doubt_g
            and self.low_g < estimate.soot_g < self.high_g
            and backstops.hours < self.hours
            and backstops.fuel_l < self.fuel_l
            and backstops.distance_km < self.distance_km
            and backstops.high_pressure_s < self.high_pressure_s
            and now.running is self.running
            and not (now.heating.on or state.episode or journal.events)  # a fault comes and goes by an event
            and state.requester.wait(self.facts, now.duration_s, supervisor.tuning.settings, journal)
        )
