"""A stand-in for a retrofit's PLC, which sends the simulated filter's signals to the daemon over MQTT."""

import asyncio
import json
from collections.abc import Callable
from typing import Final

from sootsense.config import Config
from sootsense.daemon.backoff import Backoff
from sootsense.daemon.mqtt.broker import Broker
from sootsense.daemon.mqtt.client import MqttError
from sootsense.errors import InputError
from sootsense.messages import topic
from sootsense.simulation.plant import SENSED, Plant

PERIOD_S: Final = 1.0


class Plc:
    """Sends those of the filter's signals that the configuration lists in `mqtt.signals`."""

    def __init__(self, config: Config, plant: Plant, on_problem: Callable[[str], None]) -> None:
        self._names = [name for name in SENSED if name in config.mqtt.signals]
        if not self._names:
            raise InputError(f"--plc has nothing to send. List some of {', '.join(SENSED)} in mqtt.signals.")
        self._broker, self._topic = Broker(config.mqtt), topic(config.engine.id, "signals")
        self._plant, self._on_problem = plant, on_problem

    async def run(self) -> None:
        """Reconnects for ever, and tells of each outage once."""
        backoff, told = Backoff(), False
        while True:
            try:
                async with self._broker.connect(None) as client:
                    while True:
                        if sensed := self._plant.sensed:
                            await client.deliver(self._topic, self._payload(sensed))
                            backoff.reset()
                            told = False
                        await asyncio.sleep(PERIOD_S)
            except MqttError as error:
                if not told:
                    self._on_problem(f"cannot send the PLC's signals: {error}; retrying")
                told = True
            await asyncio.sleep(backoff.next_s())

    def _payload(self, sensed: dict[str, float]) -> str:
        values = {name: round(sensed[name], 2) for name in self._names}
        return json.dumps({name: bool(v) if name == "regen_active" else v for name, v in values.items()})
