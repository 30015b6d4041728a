"""Looks for the faults that would otherwise be learned as normal: smoke, a crack and a leak.

Every few hours it supposes that each has just begun. The Kalman filter carries the signature that each of
those would leave in its innovations, and the sentinel asks which explains them better than no fault at all.
"""

from dataclasses import dataclass
from math import log
from typing import Final, NamedTuple

import numpy as np

from sootsense.dpf.observer import scale
from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Ekf, Signatures
from sootsense.dpf.tuning import Amount


class Change(NamedTuple):
    state: int
    size: float  # what is expected of it: a step of that state, or its rate for each hour
    sigma: float
    grows: bool
    odds: float  # the logarithm of the likelihood ratio at which it is believed


SMOKE: Final = Change(s.SMOKE, log(2), 0.15, grows=False, odds=4.5)
CRACK: Final = Change(s.LEAK, -0.35, 0.1, grows=False, odds=5.0)
LEAK: Final = Change(s.LEAK, -0.03, 0.015, grows=True, odds=5.5)
CHANGES: Final = (SMOKE, CRACK, LEAK)

ONSETS: Final = 10  # that are kept for each change
ONSET_S: Final = 8 * 3600.0  # the next is due after this much running, or this share of a loading
ONSET_LOADINGS: Final = 0.4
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
                column = _first_column(change) + self.onsets % ONSETS
                signatures.U[:, column] = s.along({change.state: not change.grows})
                signatures.d[column] = signatures.c[column] = 0.0
            self.onsets, self.due = self.onsets + 1, 0.0
        first = _first_column(LEAK)
        signatures.U[LEAK.state, first : first + min(self.onsets, ONSETS)] += seconds / 3600


def forget(ekf: Ekf) -> None:
    """The evidence so far has been acted on, or no longer holds."""
    ekf.signatures = Signatures.none(s.SIZE, 0)


def find(ekf: Ekf, state: int, more_odds: float = 0.0) -> Finding | None:
    """The likeliest change of this state, if it is likely enough."""
    d, c = ekf.signatures.d, ekf.signatures.c
    if len(d) != COLUMNS:
        return None
    information = c + _PRIOR_INFORMATION
    sizes = (d + _SIZES * _PRIOR_INFORMATION) / information
    odds = (sizes**2 * information - _SIZES**2 * _PRIOR_INFORMATION - np.log1p(c / _PRIOR_INFORMATION)) / 2
    margins = np.where((state == _STATES) & (d * _SIZES > 0), odds - _ODDS - more_odds, -1.0)
    best = int(margins.argmax())
    return Finding(best, float(sizes[best]), float(information[best]) ** -0.5) if margins[best] > 0 else None


def given(ekf: Ekf, finding: Finding) -> Ekf:
    """The filter as it would be had it allowed for that change."""
    signature, changed = ekf.signatures.U[:, finding.column], ekf.copy()
    changed.x += finding.size * signature
    changed.inflate_along(signature, finding.sigma)
    scale.settle(changed, ekf)
    return changed


def _first_column(change: Change) -> int:
    return CHANGES.index(change) * ONSETS


_STATES, _SIZES, _SIGMAS, _, _ODDS = np.repeat(CHANGES, ONSETS, axis=0).T
_PRIOR_INFORMATION: Final = _SIGMAS**-2
