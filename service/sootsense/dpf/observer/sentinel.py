"""Looks for the faults that would otherwise be learned as normal: smoke, a crack and a leak.

Every few hours it supposes that each has just begun. The Kalman filter carries the signature that each of
those would leave in its innovations, and the sentinel asks which explains them better than no fault at all.
"""

from dataclasses import dataclass
from math import exp, log
from typing import Final, NamedTuple

import numpy as np

from sootsense.dpf.observer import scale
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Array, Ekf, Signatures
from sootsense.dpf.tuning import Amount


class Change(NamedTuple):
    state: int
    size: float  # what is expected of it: a step of that state, or its rate for each hour
    sigma: float
    grows: bool
    odds: float  # the logarithm of the likelihood ratio at which it is believed
    thin_odds: float = 0.0  # more of it under a thin cake, where soot that leaves the wall looks the same


SMOKE: Final = Change(s.SMOKE, log(2), 0.15, grows=False, odds=4.5)
CRACK: Final = Change(s.LEAK, -0.25, 0.1, grows=False, odds=5.5)
LEAK: Final = Change(s.LEAK, -0.03, 0.015, grows=True, odds=5.5, thin_odds=3.0)
THIN_G_L: Final = 2.5
DIP_SIGMAS: Final = 1.5  # a reading this low may be the first after a crack
CHANGES: Final = (SMOKE, CRACK, LEAK)

ONSETS: Final = 12  # that are kept for each change
ONSET_S: Final = 5 * 3600.0  # the next is due after this much running, or this share of a loading
ONSET_LOADINGS: Final = 0.25
COLUMNS: Final = len(CHANGES) * ONSETS


class Finding(NamedTuple):
    column: int
    size: float
    sigma: float


@dataclass(slots=True)
class Sentinel:
    onsets: int = 0  # so far
    due: Amount = 1.0  # the next one is at 1

    def step(self, ekf: Ekf, seconds: float, loadings: float) -> None:
        """Before each prediction."""
        if len(ekf.signatures.d) != COLUMNS:
            ekf.signatures, self.onsets, self.due = Signatures.none(s.SIZE, COLUMNS), 0, 1.0
        signatures = ekf.signatures
        self.due += seconds / ONSET_S + loadings / ONSET_LOADINGS
        if self.due >= 1:
            for change in CHANGES:
                _suppose(signatures, change, self.onsets % ONSETS)
            self.onsets, self.due = self.onsets + 1, 0.0
        first = _first_column(LEAK)
        signatures.U[LEAK.state, first : first + min(self.onsets, ONSETS)] += seconds / 3600


def forget(ekf: Ekf) -> None:
    """The evidence so far has been acted on, or no longer holds."""
    ekf.signatures = Signatures.none(s.SIZE, 0)


def notice(ekf: Ekf, score: float) -> None:
    """Before a pressure reading is taken. A crack shows best if it is supposed at the right moment."""
    if score < -DIP_SIGMAS and len(ekf.signatures.d) == COLUMNS:
        first = _first_column(CRACK)
        _suppose(ekf.signatures, CRACK, int(_weigh(ekf.signatures)[0][first : first + ONSETS].argmin()))


def find(ekf: Ekf, state: int, load_g_l: float) -> Finding | None:
    """The likeliest change of this state, if it is likely enough."""
    if len(ekf.signatures.d) != COLUMNS:
        return None
    odds, sizes, information = _weigh(ekf.signatures)
    needed = _ODDS + _THIN_ODDS * exp(-((load_g_l / THIN_G_L) ** 2))
    margins = np.where((state == _STATES) & (ekf.signatures.d * _SIZES > 0), odds - needed, -1.0)
    best = int(margins.argmax())
    return Finding(best, float(sizes[best]), float(information[best]) ** -0.5) if margins[best] > 0 else None


def given(ekf: Ekf, finding: Finding) -> Ekf:
    """The filter as it would be had it allowed for that change."""
    signature, changed = ekf.signatures.U[:, finding.column], ekf.copy()
    changed.x += finding.size * signature
    changed.inflate_along(signature, finding.sigma)
    scale.settle(changed, ekf)
    return changed


def _suppose(signatures: Signatures, change: Change, onset: int) -> None:
    column = _first_column(change) + onset
    signatures.U[:, column] = s.along({change.state: not change.grows})
    signatures.d[column] = signatures.c[column] = 0.0


def _weigh(signatures: Signatures) -> tuple[Array, Array, Array]:
    """For each column: the logarithm of its likelihood ratio, its size, and one over that size's variance."""
    information = signatures.c + _PRIOR_INFORMATION
    sizes = (signatures.d + _SIZES * _PRIOR_INFORMATION) / information
    fit = sizes**2 * information - _SIZES**2 * _PRIOR_INFORMATION
    return (fit - np.log(information / _PRIOR_INFORMATION)) / 2, sizes, information


def _first_column(change: Change) -> int:
    return CHANGES.index(change) * ONSETS


_STATES, _SIZES, _SIGMAS, _, _ODDS, _THIN_ODDS = np.repeat(CHANGES, ONSETS, axis=0).T
_PRIOR_INFORMATION: Final = _SIGMAS**-2
