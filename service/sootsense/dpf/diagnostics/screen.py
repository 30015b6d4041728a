"""Gives each input its checks, and knows which inputs must arrive."""

from collections.abc import Container, Mapping

from sootsense.dpf.diagnostics.effort import Effort
from sootsense.dpf.diagnostics.faults import Journal
from sootsense.dpf.diagnostics.signals import FAULTS_OF, INPUTS, InputMonitor
from sootsense.dpf.diagnostics.state import DiagnosticsState
from sootsense.dpf.tuning import Tuning


class Screen:
    def __init__(self, state: DiagnosticsState, tuning: Tuning, journal: Journal) -> None:
        self._monitors, self._journal, named = state.monitors, journal, tuning.wiring.named
        self._named = {stem for stem, each in INPUTS.items() if not named.isdisjoint(each.signals)}
        self._other_named = named.difference(*(each.signals for each in INPUTS.values()))
        self._controls = tuning.settings.mode == "control"
        self._flag_needs_proof = tuning.settings.trust_regen_flag is False
        self._awaited = self._named | ({"temperature"} if self._flag_needs_proof else set())
        for stem, each in INPUTS.items():
            taken_off = stem not in self._named and not set(state.named).isdisjoint(each.signals)
            if taken_off or stem not in state.monitors:
                state.monitors[stem] = InputMonitor()
        state.named = sorted(named)
        self._rows = [(stem, each, state.monitors[stem]) for stem, each in INPUTS.items()]

    def believe(
        self,
        measured: Mapping[str, float],
        blamed: Container[str],
        work: Effort,
        duration_s: float,
        only: Container[str] | None = None,
    ) -> dict[str, float]:
        """The inputs that pass. `blamed` are those that other signals, or the ECU, speak against."""
        journal, values = self._journal, {}
        for stem, spec, monitor in self._rows if only is None else [r for r in self._rows if r[0] in only]:
            for name in spec.signals:
                if name in measured:
                    value = measured[name]
                    if monitor.check(spec, value, stem in blamed, work, duration_s, journal):
                        values[stem] = value
                    break
            else:
                has_faults = journal.faults and not journal.is_clear(FAULTS_OF[stem])
                if monitor.heard or has_faults or stem in self._awaited:
                    monitor.miss(spec, self.expects(stem), duration_s, journal)
        if only is None and (self._other_named or journal.faults):
            journal.watch("signal_lost", not self._other_named <= measured.keys(), duration_s)
        return values

    def expects(self, stem: str) -> bool:
        if stem in self._named:
            return True
        if (
            self._flag_needs_proof
            and stem == "temperature"
            and not self._monitors["outlet_temperature"].heard
        ):
            return True
        return self._controls and self._monitors[stem].heard and INPUTS[stem].expected
