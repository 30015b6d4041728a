"""What the observer keeps across a restart."""

from dataclasses import dataclass, field

from sootsense.dpf.observer.duty import FEATURES, usual_features
from sootsense.dpf.observer.ecu import EcuSource
from sootsense.dpf.observer.heat import HeatSource
from sootsense.dpf.observer.packing import Packed
from sootsense.dpf.observer.pressure import PressureSource
from sootsense.dpf.observer.sentinel import Sentinel
from sootsense.dpf.observer.weighing import Ledger
from sootsense.dpf.physics.burn import Burner
from sootsense.dpf.tuning import Amount, Share


@dataclass(slots=True)
class Account:
    """Parts of the load that are kept beside the Kalman filter, to undo or to qualify it."""

    open_loop_g: Amount = 0.0  # by the model alone, with the gain that was known when the loading began
    guessed_g: Amount = 0.0  # bridged, and not measured since
    on_trust_g: Amount = 0.0  # burned on the word of a signal that may yet prove false
    doubt_g: Amount = 0.0  # a standard deviation, for silences that nothing explained
    weighed_sigma_g: Amount = 0.0  # the last weighing's error, in the soot that is left of it
    ledger: Ledger = field(default_factory=Ledger)


@dataclass(slots=True)
class ObserverState:
    # These two have no default, since a state that lost them must not read as a clean filter.
    known: bool
    soot_g: Amount
    main: Packed | None = None
    trial: Packed | None = None
    before_weighing: Packed | None = None  # for a few minutes, in case the figure was a slip
    basis: dict[str, str] = field(default_factory=dict)  # what each group of states is relative to
    feeds: dict[str, str] = field(default_factory=dict)
    flow_measured: bool | None = None
    other_flow_s: Amount = 0.0  # for which the flow has come from its other source
    stale: bool = False  # the calibration no longer holds
    weighings: int = 0
    regenerated: bool = False  # so that what is normal for this engine and filter has been seen
    has_pressure: bool = False  # and a temperature, when last running
    has_outlet: bool = False  # and an inlet
    warmth: Share = 1.0  # of the engine
    duty: list[float] = field(default_factory=usual_features)
    usual_s: Amount = 0.0  # that usual_duty is a mean of
    usual_duty: list[float] = field(default_factory=usual_features)
    settled_gain: dict[str, float] = field(default_factory=dict)  # the states of open_loop_g's gain
    account: Account = field(default_factory=Account)
    burner: Burner = field(default_factory=Burner)
    pressure: PressureSource = field(default_factory=PressureSource)
    sentinel: Sentinel = field(default_factory=Sentinel)
    heat: HeatSource = field(default_factory=HeatSource)
    ecu: EcuSource = field(default_factory=EcuSource)

    def __post_init__(self) -> None:
        if {len(self.duty), len(self.usual_duty)} != {len(FEATURES)}:
            self.duty, self.usual_duty = usual_features(), usual_features()
