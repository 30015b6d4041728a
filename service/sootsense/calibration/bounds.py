"""What no engine and filter can do. A fit that says so has followed a fault in its evidence."""

from collections.abc import Sequence
from math import exp
from typing import Final

import numpy as np

from sootsense.calibration.problem import Problem, Values

GAINS: Final = (0.01, 100.0)
BURN_RATES_PER_S: Final = (1e-4, 0.02)  # from burning 90 % in six hours to doing so in two minutes
LONGEST_LIGHT_OFF_S: Final = 1500.0
FASTEST_PASSIVE_PER_S: Final = 1e-3
JUMP_SHARE: Final = 0.5  # of an ECU's load, from one block to the next


def absurdities(problem: Problem, values: Values, names: Sequence[str]) -> dict[str, str]:
    """The fitted values that are physically absurd, each with the reason."""
    found, why = problem.calibration(values), {}
    if problem.base.model and not GAINS[0] <= (gain := exp(values["gain"])) <= GAINS[1]:
        why["gain"] = f"the model would be out by a factor of {gain:.3g}; check its unit, and the grams"
    if "active" in names and (active := found.active):
        too_fast = active.rate_per_s > BURN_RATES_PER_S[1]
        if too_fast or active.rate_per_s < BURN_RATES_PER_S[0] or active.light_off_s > LONGEST_LIGHT_OFF_S:
            why["active"] = (
                f"a burn rate of {active.rate_per_s:.2g} /s after {active.light_off_s:.0f} s is not "
                "physical, and was not fitted"
            )
            if too_fast and _ecu_jumps(problem):
                why["active"] += (
                    ": the ECU's figure held still and then jumped, so it is a trigger, not a load"
                )
    if "passive" in names and found.passive and found.passive.rate_per_s > FASTEST_PASSIVE_PER_S:
        why["passive"] = f"a passive rate of {found.passive.rate_per_s:.2g} /s is not physical"
    return why


def _ecu_jumps(problem: Problem) -> bool:
    heard = (loads[np.isfinite(loads)] for loads in problem.ecu_g)
    return any((-np.diff(loads) > JUMP_SHARE * loads.max()).any() for loads in heard if len(loads))
