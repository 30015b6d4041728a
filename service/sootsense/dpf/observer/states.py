"""The observer's states. Each is the logarithm of a factor on its starting value, unless said."""

from typing import Final

import numpy as np

from sootsense.dpf.observer.duty import FEATURES
from sootsense.dpf.observer.ekf import Array

NAMES: Final[list[str]] = []


def _state(name: str) -> int:
    NAMES.append(name)
    return len(NAMES) - 1


def _shape(name: str) -> slice:
    NAMES.extend(f"{name}.{feature}" for feature in FEATURES)
    return slice(len(NAMES) - len(FEATURES), len(NAMES))


# What is in the filter, as in `process.Deposit`.
LOAD: Final = _state("load")  # a share of the limit
WALL: Final = _state("wall")  # the soot in the pores, by its resistance; 1 is what full pores usually have
CRACK: Final = _state("crack")  # a share
PACKING: Final = _state("packing")
BED: Final = _state("bed")  # in hundreds of °C

# True soot over the model's.
GAIN: Final = _state("log_gain")
GAIN_SHAPE: Final = _shape("gain")
DRIFT: Final = _state("drift")  # over an hour or two
WANDER: Final = _state("wander")  # over days: fuel and weather
GUESS: Final = _state("guess")  # of soot that was bridged

# Burning.
ACTIVE: Final = _state("active")
NO2: Final = _state("no2")
OXYGEN: Final = _state("oxygen")  # the share of hot exhaust's burning that has been borne out
CLAIM: Final = _state("claim")  # the same, of burning that the signals disagree on
FLARE: Final = _state("flare")  # at light-off, when the soot's own heat runs ahead of the thermometers
BURN: Final = _state("burn")  # from one minute to the next

# The pressure law.
CLEAN: Final = _state("clean")  # this and the next are relative errors
PORES: Final = _state("pores")  # of their resistance when full
CAKE: Final = _state("cake")
CURVE: Final = _state("curve")  # what a full load adds to R1 by narrowing the channels, a share
INERTIA: Final = _state("inertia")
FILLING: Final = _state("filling")  # how fast the pores fill
COVER: Final = _state("cover")  # the load that keeps soot out of them
WALL_BURN: Final = _state("wall_burn")
CRACKING: Final = _state("cracking")  # a share
SLOW_CRACKING: Final = _state("slow_cracking")  # what slow burning does of that, a share
COMPACTION: Final = _state("compaction")  # the exponent of the flow at which a cake was laid
SLIP: Final = _state("slip")  # the exponent of the temperature
CAKE_SLIP: Final = _state("cake_slip")  # what the cake's finer pores add to it
ASH: Final = _state("ash")
ZERO: Final = _state("zero")  # kPa
MISFIT: Final = _state("misfit")  # of the law, at this operating point
FLOW: Final = _state("flow")  # true flow over the signal's; the law and the heat balance are in the signal's
FLOW_SHAPE: Final = _shape("flow")

# The heat balance.
CAPACITY: Final = _state("capacity")
LOSS: Final = _state("loss")  # these two are shares of the usual loss
RADIATION: Final = _state("radiation")
OFFSET: Final = _state("offset")  # of the outlet's thermometer from the inlet's, in tens of kelvin
SPAN: Final = _state("span")  # the same, as a share of the temperature
CHURN: Final = _state("churn")  # the same as OFFSET, for what lags add in transient work
STRAY: Final = _state("stray")  # the same, at this operating point
HEAT: Final = _state("heat")  # of a gram of soot

# Faults, which stay at zero until the sentinel finds one.
LEAK: Final = _state("leak")  # on the whole pressure drop
SMOKE: Final = _state("smoke")  # on the gain

SIZE: Final = len(NAMES)
ENGINE: Final = [*range(GAIN, GUESS + 1), SMOKE]
BURNING: Final = list(range(ACTIVE, BURN + 1))
FILTER: Final = [*range(CLEAN, FLOW_SHAPE.stop), *range(CAPACITY, LEAK + 1)]


def along(weights: dict[int, float]) -> Array:
    vector = np.zeros(SIZE)
    for state, weight in weights.items():
        vector[state] = weight
    return vector


_BOUNDS: Final = {
    WALL: (0, 15),
    PORES: (-0.9, 15),
    CLEAN: (-0.95, 20),
    CURVE: (-0.05, 0.6),
    CRACK: (-0.3, 0.8),
    BED: (-1, 12),
    OXYGEN: (0, 6),
    CLAIM: (0, 3),
    CRACKING: (-0.1, 0.8),
    SLOW_CRACKING: (0, 2),
    ZERO: (-3, 3),
    CAPACITY: (-1.2, 1.2),
    LOSS: (0, 5),
    RADIATION: (0, 5),
    GAIN: (-4, 5.5),
    LOAD: (0, 1e15),
}
LOWEST: Final = np.array([_BOUNDS.get(state, (-4, 4))[0] for state in range(SIZE)], dtype=float)
HIGHEST: Final = np.array([_BOUNDS.get(state, (-4, 4))[1] for state in range(SIZE)], dtype=float)
