"""A run: a stretch of the filter's life, boiled down to blocks, with whatever is known of its load."""

from dataclasses import dataclass, field, replace
from math import exp, log
from typing import Any, Final, Self

from sootsense.dpf.diagnostics.conditions import Conditions, Credit
from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.diagnostics.inputs import Diagnostics, DiagnosticsState
from sootsense.dpf.interval import Interval
from sootsense.dpf.observer.block import BLOCK_S
from sootsense.dpf.physics import pressure
from sootsense.dpf.physics.burn import Burner, Heating
from sootsense.dpf.tuning import Tuning

BURNING_BLOCK_S: Final = 10.0


@dataclass(slots=True)
class PressureSums:
    """Weighted by time. The law is linear in them, so it holds for their means."""

    seconds: float = 0.0
    dp_kpa: float = 0.0
    viscous: float = 0.0
    dynamic: float = 0.0

    def add(self, now: Conditions) -> None:
        bed_c, flow_kg_h, duration_s = now.heating.bed_c, now.flow_kg_h, now.duration_s
        if now.dp_kpa is not None and flow_kg_h and bed_c is not None and bed_c >= pressure.COLDEST_C:
            self.seconds += duration_s
            self.dp_kpa += pressure.at_ambient_kpa(now.dp_kpa) * duration_s
            self.viscous += pressure.viscous_flow(flow_kg_h, bed_c) * duration_s
            self.dynamic += pressure.dynamic_flow(flow_kg_h, bed_c) * duration_s


@dataclass(slots=True)
class Block:
    heating: Heating = field(default_factory=Heating)  # this and the next three are the last seen
    temp_c: float | None = None
    ecu_pct: float | None = None
    ecu_g: float | None = None
    seconds: float = 0.0
    soot_g: float = 0.0  # the model's, at the configured blend and before any gain
    passive: float = 0.0  # these two are exposures, at the configured rates
    oxygen: float = 0.0
    pressure: PressureSums = field(default_factory=PressureSums)

    @property
    def regenerating(self) -> bool:
        return self.heating.on


@dataclass
class Run:
    name: str
    start_g: float | None = None
    end_g: float | None = None  # a weighing
    blocks: list[Block] = field(default_factory=list)
    running_s: float = 0.0
    measured_flow_s: float = 0.0
    guessed_g: float = 0.0  # the part of the soot that was bridged
    doubt_g: float = 0.0  # of the weighing's prediction, from burning that the blocks do not show
    warnings: list[str] = field(default_factory=list)

    @property
    def soot_g(self) -> float:
        return sum(block.soot_g for block in self.blocks)

    @property
    def guessed_share(self) -> float:
        return self.guessed_g / self.soot_g if self.guessed_g else 0.0

    @classmethod
    def from_balance(cls, name: str, weighed_g: float, balance: dict[str, Any], tuning: Tuning) -> Self:
        """From the mass balance that `set-load` recorded beside a weighing."""
        fuel = tuning.fuel_factor(tuning.settings.biodiesel_pct) / tuning.fuel_factor(0.0)
        # After a regeneration, the start is as uncertain as what the regeneration left.
        residue_g = tuning.settings.done_ratio * tuning.limit_g
        doubt_g = residue_g * min(-log(max(balance["carried"], exp(-2))) * tuning.active.sigma, 1.0)
        return cls(
            name,
            balance["start_g"] * balance["carried"],
            weighed_g,
            [Block(soot_g=balance["model_g"] * fuel)],
            running_s=balance["hours"] * 3600,
            guessed_g=balance["guessed_g"] * fuel,
            doubt_g=doubt_g,
        )


class Recorder:
    """Call it with each interval, which goes through the daemon's own diagnostics.

    `tuning` must be of the configuration alone, with no calibration.
    """

    def __init__(self, run: Run, tuning: Tuning) -> None:
        self.run, self._tuning = run, tuning
        # A gap gets its likely soot here, and not the cautious figure.
        likely = replace(tuning, settings=tuning.settings.model_copy(update={"bridge_factor": 1.0}))
        self._journal, self._burner = Journal(), Burner()
        self._diagnostics = Diagnostics(DiagnosticsState(), likely, self._journal)
        self._settled = 0  # blocks whose burning can no longer be revoked
        self._shows_regenerations = False

    def __call__(self, interval: Interval) -> None:
        tuning, run, configured_pct = self._tuning, self.run, self._tuning.settings.biodiesel_pct
        now = self._diagnostics.step(interval, configured_pct)
        self._shows_regenerations |= now.heating.on or "regen_active" in now.signals
        block, fuel = (
            self._block_for(now.heating),
            tuning.fuel_factor(configured_pct) if tuning.model else 1.0,
        )
        block.seconds += now.duration_s
        block.soot_g += (now.soot.seen_g + now.soot.guessed_g) / fuel
        run.guessed_g += now.soot.guessed_g / fuel * (tuning.model is not None)
        if now.running or now.heating.on:
            exposure = self._burner.expose(now.heating, now.duration_s, tuning)
            block.heating, block.temp_c = now.heating, now.outlet_c if now.inlet_c is None else now.inlet_c
            block.passive += exposure.no2
            block.oxygen += exposure.oxygen * (not now.heating.on)
        if now.running:
            run.running_s += now.duration_s
            run.measured_flow_s += now.duration_s * now.flow_measured
            block.ecu_pct, block.ecu_g = now.ecu_pct, now.ecu_g
            block.pressure.add(now)
        if now.credit is Credit.REVOKED:
            for each in run.blocks[self._settled :]:
                each.heating, each.passive, each.oxygen = replace(each.heating, doubted=True), 0.0, 0.0
        if now.credit in (Credit.REVOKED, Credit.SETTLED):
            self._settled = len(run.blocks) - (not now.heating.on and not block.regenerating)

    def warnings(self) -> list[str]:
        warnings = [event.details["reason"] for event in self._journal.events if event.type == "fault"]
        if self.run.end_g is not None and not self._shows_regenerations:
            warnings.append(
                "it has no regen_active. If the filter regenerated meanwhile, the gain is too low."
            )
        return list(dict.fromkeys(warnings))

    def _block_for(self, heating: Heating) -> Block:
        """A block is all of one kind."""
        blocks = self.run.blocks
        longest_s = BURNING_BLOCK_S if heating.on else BLOCK_S
        if not blocks or blocks[-1].seconds >= longest_s or _kind(blocks[-1].heating) != _kind(heating):
            blocks.append(Block(heating))
        return blocks[-1]


def _kind(heating: Heating) -> tuple[bool, ...]:
    return (heating.flagged, heating.doubted, heating.measured) if heating.on else ()
