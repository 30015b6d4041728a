"""A few minutes of running, summed up for one step of the Kalman filter."""

from dataclasses import dataclass, field
from typing import Final, NamedTuple

import numpy as np

from sootsense.dpf.diagnostics.conditions import Conditions
from sootsense.dpf.interval import LOAD_CHANGE
from sootsense.dpf.observer import duty
from sootsense.dpf.observer.ekf import Array
from sootsense.dpf.physics import heat, pressure
from sootsense.dpf.physics.burn import KELVIN, Exposure

BLOCK_S: Final = 60.0  # long enough for the lags of sensors and flow to average out
CALM_BLOCK_S: Final = 180.0  # while nothing is in doubt
BURNING_BLOCK_S: Final = 30.0
SLIP_REFERENCE_K: Final = 623.0
MEASURED_FLOW_ERROR: Final = 0.3  # of an estimated flow's
FULL: Final = 0.7  # of a block, for its mean pressure to count
END_SAMPLES: Final = 5
SIGNALS: Final = 9  # in a row, ahead of its exposures


class PressureMeans(NamedTuple):
    dp_kpa: float  # as it would be at ambient pressure
    viscous: float
    dynamic: float
    warmth: float  # the logarithm of the temperature over SLIP_REFERENCE_K
    moved: bool


class HeatSums(NamedTuple):
    gas_j_k: float  # the heat capacity of the gas that passed
    given_j: float  # by the gas, between the two thermometers
    given_by_duty_j: Array  # the same, times each feature of the flow
    carried_j: float  # by the gas, above ambient
    warm_k_s: float
    radiant_k_s: float
    outlet_c: float  # at the end
    slope_k: float  # between the two thermometers, at the end


class Block(NamedTuple):
    seconds: float
    seen_g: float
    guessed_g: float
    extrapolated: float  # the share of the seen soot
    exposure: Exposure
    soot_duty: Array
    flow_duty: Array  # its first feature is 1
    laying_kg_h: float | None
    pressure: PressureMeans | None
    heat: HeatSums | None


@dataclass(slots=True)
class BlockBuilder:
    age_s: float = 0.0
    seconds: float = 0.0
    seen_g: float = 0.0
    guessed_g: float = 0.0
    extrapolated_g: float = 0.0
    hidden_change: float = 0.0  # of the load
    flow_measured: bool = False
    rows: list[float | None] = field(default_factory=list)  # end to end, which numpy takes in fastest

    def add(self, now: Conditions, exposure: Exposure) -> None:
        seen_g = now.soot.seen_g
        self.age_s += now.duration_s
        self.seconds += now.soot.unseen_s
        self.seen_g += seen_g
        self.guessed_g += now.soot.guessed_g
        self.extrapolated_g += seen_g * now.extrapolated
        if now.duration_s and (now.running or now.heating.on):
            self.seconds += now.duration_s
            self.flow_measured = now.flow_measured
            if LOAD_CHANGE in now.signals:
                self.hidden_change += now.signals[LOAD_CHANGE] * now.duration_s
            self.rows += (now.duration_s, seen_g, now.load, now.speed_rpm, now.flow_kg_h, now.dp_kpa)
            self.rows += (now.heating.bed_c, now.inlet_c, now.outlet_c)
            self.rows += exposure

    def build(self, last_duty: Array, cold: float) -> Block:
        share = self.extrapolated_g / self.seen_g if self.seen_g else 0.0
        totals = (self.seconds, self.seen_g, self.guessed_g, share)
        if not self.rows:
            return Block(*totals, Exposure(), last_duty, np.zeros(1 + len(last_duty)), None, None, None)
        columns = (
            np.fromiter(self.rows, float, len(self.rows))
            .reshape(-1, SIGNALS + len(Exposure._fields))
            .T.copy()
        )
        seconds, soot_g, load, speed_rpm, flow_kg_h, dp_kpa, bed_c, inlet_c, outlet_c = columns[:SIGNALS]
        features = duty.features(load, speed_rpm, seconds, cold, self.hidden_change)
        of_flow = np.concatenate((np.ones((1, len(load))), features))
        if self.flow_measured:
            of_flow *= MEASURED_FLOW_ERROR
        by_soot = soot_g if soot_g.any() else seconds
        by_soot = by_soot / by_soot.sum()
        laying_kg_h = float(flow_kg_h @ by_soot)

        viscous = pressure.viscous_flow(flow_kg_h, bed_c)
        valid = (viscous > 0) & (bed_c >= pressure.COLDEST_C) & ~np.isnan(dp_kpa)
        weights, means = seconds * valid, None
        by_flow = seconds
        if (valid_s := weights.sum()) >= FULL * BLOCK_S:
            by_flow = np.where(valid, seconds * viscous, 0.0)
            terms = (
                pressure.at_ambient_kpa(dp_kpa),
                viscous,
                pressure.dynamic_flow(flow_kg_h, bed_c),
                viscous * np.log((bed_c + KELVIN) / SLIP_REFERENCE_K),
            )
            mean_kpa, mean_viscous, dynamic, warm = (np.where(valid, terms, 0.0) @ weights / valid_s).tolist()
            moved = bool(np.ptp(dp_kpa[valid]))
            means = PressureMeans(mean_kpa, mean_viscous, dynamic, warm / mean_viscous, moved)
        return Block(
            *totals,
            Exposure(*columns[SIGNALS:].sum(axis=1).tolist()),
            features @ by_soot,
            of_flow @ by_flow / by_flow.sum(),
            laying_kg_h if laying_kg_h > 0 else None,
            means,
            _heat_sums(seconds, flow_kg_h, inlet_c, outlet_c, of_flow),
        )


def _heat_sums(
    seconds: Array, flow_kg_h: Array, inlet_c: Array, outlet_c: Array, of_flow: Array
) -> HeatSums | None:
    gas_j_k = heat.gas_w_k(flow_kg_h) * seconds
    given_j = gas_j_k * (inlet_c - outlet_c)
    if not (np.isfinite(given_j.sum()) and outlet_c.min() > pressure.COLDEST_C):
        return None
    warm_k = outlet_c - heat.AMBIENT_C
    return HeatSums(
        float(gas_j_k.sum()),
        float(given_j.sum()),
        of_flow @ given_j,
        float(gas_j_k @ warm_k),
        float(seconds @ warm_k),
        float(seconds @ heat.radiant_k(outlet_c)),
        float(outlet_c[-1]),
        float(np.abs(inlet_c - outlet_c)[-END_SAMPLES:].mean()),
    )
