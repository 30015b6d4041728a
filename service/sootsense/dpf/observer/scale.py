"""Keeps the Kalman filter from learning grams out of a measurement that cannot see them.

The pressure drop shows only the load times R1, so a gain that is 1 % higher and an R1 that is 1 % lower read
the same. A plain extended filter linearises that product anew after each correction, and takes the change of
slope for news of grams: its load then drifts while its doubt shrinks. So corrections are made to the load
over the gain. In those coordinates the direction that cannot be seen never changes, and P stays wide in it.
"""

from math import exp

from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Array, Ekf, Innovation


def update(ekf: Ekf, innovation: Innovation) -> None:
    before = ekf.x
    ekf.update(innovation)
    settle(ekf, before)


def settle(ekf: Ekf, before: Array) -> None:
    """After x has been moved from `before` in a straight line."""
    ekf.constrain(s.LOWEST, s.HIGHEST)
    moved, load = ekf.x[s.GAIN] - before[s.GAIN], before[s.LOAD]
    factor = exp(moved)
    ekf.x[s.LOAD] = max(factor * (ekf.x[s.LOAD] - load * moved), 0.0)
    ekf.rewrite(s.LOAD, s.along({s.LOAD: factor, s.GAIN: ekf.x[s.LOAD] - factor * load}))
