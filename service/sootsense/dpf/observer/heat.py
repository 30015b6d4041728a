"""Measurement: the outlet's temperature, against the bed's energy balance.

Ordinary running teaches the heat capacity and the losses. What a regeneration has left over is soot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from typing import Final

from sootsense.dpf.observer import scale
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.block import Block
from sootsense.dpf.observer.ekf import Ekf, Measurement
from sootsense.dpf.tuning import Amount

NOISE_K: Final = 2.5
UNEVEN_SHARE: Final = 0.6  # of the difference across the bed, by which its mean may differ from the outlet
TEMPER_SIGMAS: Final = 2.5
GATE_SIGMAS: Final = 6.0
BARRED_S: Final = 2400.0  # outlasts a regeneration


@dataclass(slots=True)
class HeatSource:
    tracking: bool = False  # the bed's state is current
    barred_s: Amount = 0.0  # the balance failed, so fuel may be burning on the filter or a sensor be wrong
    regenerations: int = 0  # whose heat was measured

    def correct(self, filters: Sequence[Ekf], block: Block) -> None:
        self.barred_s = max(self.barred_s - block.seconds, 0.0)
        if (sums := block.heat) is None or self.barred_s:
            self.tracking = False
            return
        sigma_k = hypot(NOISE_K, UNEVEN_SHARE * sums.slope_k)
        measurement = Measurement(sums.outlet_c / 100, lambda x: x[s.BED], sigma_k / 100)
        for ekf in filters:
            if not self.tracking:
                ekf.reset(s.BED, measurement.z, measurement.sigma)
            elif abs((innovation := ekf.innovation(measurement)).score) > GATE_SIGMAS:
                self.barred_s = BARRED_S
            else:
                scale.update(ekf, innovation.tempered(TEMPER_SIGMAS))
        self.tracking = not self.barred_s
