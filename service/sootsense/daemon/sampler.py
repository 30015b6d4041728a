"""The sample path: frames into the core, and telemetry out. Nothing here waits for anything."""

import time
from bisect import bisect_left
from typing import Final

from sootsense.config import MqttSettings
from sootsense.daemon.recorder import Recorder
from sootsense.daemon.state import State
from sootsense.daemon.telemetry import TelemetrySender
from sootsense.dpf.interval import Interval
from sootsense.signals.frame import Frame

STEP_BUCKETS_S: Final = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 1e-2, 0.1)
# This close to a level, at the present soot rate, frames no longer wait in batches. It is three batches, so
# the rate must treble at once for a level to be told late, and then that is by one batch at most.
URGENT_WITHIN_S: Final = 0.3


class Sampler:
    def __init__(self, state: State, settings: MqttSettings) -> None:
        self._state, self._sensor = state, state.sensor
        self.recorder, self._telemetry = Recorder(state), TelemetrySender(state, settings)
        self.delivered_s = time.monotonic()
        # A histogram of the time for each sample, with the decoding and filtering that came with it.
        self.step_counts = [0] * (len(STEP_BUCKETS_S) + 1)
        self.step_total_s = 0.0
        self._is_urgent = self._stepped = False
        self._sensor.on_interval = self._on_interval

    def deliver(self, frames: list[Frame], time_s: float) -> bool:
        """True to be called again as soon as a frame comes."""
        sensor, started_s = self._sensor, time.monotonic()
        samples = sensor.samples
        sensor.feed(frames)
        sensor.advance(time_s, ahead=self._is_urgent)
        self.delivered_s = now_s = time.monotonic()
        if self._stepped:
            self._stepped = False
            self._state.record(sensor.take_events())
        self._telemetry.send(now_s)
        if count := sensor.samples - samples:
            self.step_counts[bisect_left(STEP_BUCKETS_S, (now_s - started_s) / count)] += count
            self.step_total_s += now_s - started_s
        self._is_urgent = self._telemetry.is_urgent or sensor.headroom_g < URGENT_WITHIN_S * (
            sensor.rate_g_s or 0.0
        )
        return self._is_urgent

    def _on_interval(self, interval: Interval) -> None:
        self.recorder.add(interval)
        self._stepped = True
