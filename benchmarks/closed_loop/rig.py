"""One installation at work, second by second, as a retrofit's sensor would hear it."""

import random
from collections.abc import Callable, Iterator
from itertools import takewhile
from math import hypot
from typing import NamedTuple

import numpy as np

from benchmarks.closed_loop.tapes import machine
from sootsense.dpf.interval import Engine, Interval
from sootsense.dpf.settings import FilterSettings
from sootsense.dpf.tracker import FilterTracker
from sootsense.simulation import shifts
from sootsense.simulation.condition import Failures
from sootsense.simulation.controller import Controller, Operator
from sootsense.simulation.engine import cooled
from sootsense.simulation.installed_filter import InstalledFilter

ABORT_SHARE = 0.2
SCALE_ERROR_G = 0.5  # of the difference of two readings, on a scale that shows whole grams
HANDLING_ERROR = 0.03  # of the soot: moisture, oil and dirt
RETRY_S = 3600  # heating again within this much work is the same regeneration
LOADINGS = 4


class Setup(NamedTuple):
    """All have speed and torque from the bus, and `regen_active` from the PLC."""

    pressure: bool  # and the inlet's temperature
    outlet: bool
    size: bool
    weighed: int = 0  # just before this regeneration. The retrofit guide suggests the second


SETUPS = {
    "sized": Setup(pressure=True, outlet=True, size=True),
    "sized-weighed": Setup(pressure=True, outlet=True, size=True, weighed=2),
    "inlet-weighed": Setup(pressure=True, outlet=False, size=False, weighed=2),
    "sized-weighed-early": Setup(pressure=True, outlet=True, size=True, weighed=1),
    "inlet-weighed-early": Setup(pressure=True, outlet=False, size=False, weighed=1),
    "unsized": Setup(pressure=True, outlet=True, size=False),
    "speed-torque": Setup(pressure=False, outlet=False, size=False),
    "speed-torque-weighed": Setup(pressure=False, outlet=False, size=False, weighed=2),
}

# What the sensor hears, the true load in grams after it, and a weighing to give `set_load` after it.
Moment = tuple[Interval, float, float | None]


class Rig:
    def __init__(self, seed: int, setup: Setup, failures: Failures | None = None) -> None:
        self.seed, self.setup, self.failures = seed, setup, failures or Failures()
        self.installation, self.model, self.tapes = machine(seed)
        self.filter = InstalledFilter(self.installation.hardware, failures=self.failures, seed=seed)
        self.settings = FilterSettings(
            limit_g=self.installation.limit_g,
            catalysed=self.installation.hardware.catalysed,
            **(self.installation.size if setup.size else {}),
        )
        self.loading = 1  # goes up in the first second of each regeneration
        self.heating = False
        self._random = random.Random(f"scale {seed}")
        self._weigh_in = setup.weighed or None

    def new_tracker(self) -> FilterTracker:
        tracker = FilterTracker(self.settings, None, self.model)
        tracker.set_load(0.0)  # a new filter
        return tracker

    def operator(self) -> Operator:
        return Operator(self.installation.limit_g, self.seed)

    def clean(self) -> None:
        """In a workshop, which ends the loading."""
        self.filter.ash_g = 0.0
        self.filter.set_soot(0.0)
        self.loading += 1

    def moments(self, request: Callable[[float], bool]) -> Iterator[Moment]:
        """For ever. `request` is asked, with the true load, before each second that the engine runs."""
        true, controller = self.filter, Controller(ABORT_SHARE, self.seed)
        pressure, outlet, heated_s = self.setup.pressure, self.setup.outlet, -RETRY_S
        for seen, soot_g_h, flow_kg_h, exhaust_c, fuel_l_h in self._seconds():
            if seen.engine is Engine.SILENT:
                true.rest(seen.duration_s)
                yield seen, true.soot_g, None
                continue
            wanted, weighing = flow_kg_h > 0 and request(true.soot_g), None
            if wanted and true.engine_s - heated_s >= RETRY_S:
                if self._weigh_in is not None and self.loading >= self._weigh_in:
                    wanted, weighing, self._weigh_in = False, self._weigh(), None
                else:
                    self.loading += 1
            heating = self.heating = controller.step(wanted)
            true.step(soot_g_h, flow_kg_h, exhaust_c, fuel_l_h, heating)
            if heating:
                heated_s = true.engine_s
            signals = seen.signals.copy()
            signals["regen_active"] = 1.0 if heating else 0.0
            if pressure:
                signals["filter_temp_c"], outlet_c, signals["filter_dp_kpa"] = true.read()
                if outlet:
                    signals["filter_outlet_temp_c"] = outlet_c
            yield (
                Interval(1.0, seen.engine, seen.soot_g, 0.0, seen.extrapolated, signals),
                true.soot_g,
                weighing,
            )

    def _weigh(self) -> float:
        soot_g = self.filter.soot_g
        return max(self._random.gauss(soot_g, hypot(SCALE_ERROR_G, HANDLING_ERROR * soot_g)), 0.1)

    def _seconds(self) -> Iterator[tuple[Interval, float, float, float, float]]:
        """What the sensor makes of the bus, and FILTER_INPUTS. A time with the key off is one silence."""
        condition = self.installation.condition(self.failures)
        for duty, left_s in shifts.spells(self.seed):
            if duty == shifts.KEY_OFF:
                condition.advance(np.zeros(left_s))
                yield Interval(float(left_s), Engine.SILENT, 0.0, 0.0, False, {}), 0.0, 0.0, 0.0, 0.0
                continue
            truth, seen = self.tapes[duty]
            for start_s in range(0, left_s, len(seen)):
                soot_g_h, flow_kg_h, exhaust_c, fuel_l_h = truth[:, : left_s - start_s]
                soot, heat = condition.advance((flow_kg_h > 0).astype(float))
                columns = soot_g_h * soot, flow_kg_h, cooled(exhaust_c, heat), fuel_l_h
                yield from zip(seen, *(column.tolist() for column in columns), strict=False)


def stream(
    seed: int, setup: str, loadings: int = LOADINGS, failures: Failures | None = None
) -> Iterator[Moment]:
    """One life in open loop, under an operator, up to the start of its last regeneration.

    It is the same whatever listens, so it can be kept. `Rig(seed, SETUPS[setup]).new_tracker()` suits it.
    """
    rig = Rig(seed, SETUPS[setup], failures)
    return takewhile(lambda _: rig.loading <= loadings, rig.moments(rig.operator()))
