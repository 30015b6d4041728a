"""Keeps the Kalman filter from learning grams out of a measurement that cannot see them.

The pressure drop shows only the load times R1, so a gain that is 1 % higher and an R1 that is 1 % lower read
the same. A plain extended filter linearises that product anew after each correction, and takes the change of
slope for news of grams: its load then drifts while its doubt shrinks. So corrections are made to the load
over the gain, or to the load times R1. In those coordinates the direction that cannot be seen never changes,
and P stays wide in it.
"""

from math import exp
from typing import Final

from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Ekf, Innovation

WHOLLY_TIED: Final = 1 / 3  # a squared correlation


def update(ekf: Ekf, innovation: Innovation) -> None:
    before = ekf.copy()
    ekf.update(innovation)
    settle(ekf, before)


def settle(ekf: Ekf, before: Ekf) -> None:
    """After x has been moved from `before` in a straight line."""
    ekf.constrain(s.LOWEST, s.HIGHEST)
    # A load that the model has counted errs with the gain. One that was given, or is unknown, does not.
    P, load = before.P, before.x[s.LOAD]
    tied = min(P[s.LOAD, s.GAIN] ** 2 / (P[s.LOAD, s.LOAD] * P[s.GAIN, s.GAIN] + 1e-12) / WHOLLY_TIED, 1.0)
    log_scale = s.along({s.GAIN: tied, s.CAKE: tied - 1})
    moved = float(log_scale @ (ekf.x - before.x))
    factor = exp(moved)
    ekf.x[s.LOAD] = max(factor * (ekf.x[s.LOAD] - load * moved), 0.0)
    row = log_scale * (ekf.x[s.LOAD] - factor * load)
    row[s.LOAD] = factor
    ekf.rewrite(s.LOAD, row)
