"""Hears the Modbus and MQTT links for `probe` and `record`, through the daemon's own code.

It switches no relay, obeys no command and publishes nothing.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Coroutine, Mapping
from datetime import UTC, datetime
from typing import Any, Self

from sootsense.config import Config
from sootsense.daemon.modbus.device import Device, connect_devices
from sootsense.daemon.modbus.register_map import SOURCE, RegisterMap, status_words
from sootsense.daemon.modbus.responder import Responder
from sootsense.daemon.mqtt.broker import Broker
from sootsense.daemon.mqtt.client import MqttError
from sootsense.daemon.mqtt.inbound import SignalMessages, why_refused
from sootsense.messages import Regeneration, topic
from sootsense.modbus_settings import ServerSettings
from sootsense.signals.feed import Feed, Rank, Reading

RETRY_S = 1.0
MAX_WAITING = 100_000


class Links:
    """Listens on a thread of its own while it is entered."""

    time_s = 0.0  # the caller stamps the readings as it takes them

    def __init__(self, config: Config) -> None:
        self.signal_units: dict[str, str] = {}
        self._config = config
        self._readings: deque[Reading] = deque(maxlen=MAX_WAITING)
        self._problems: dict[str, str] = {}  # the latest of each link
        self._devices: list[Device] = []
        self._broker = Broker(config.mqtt) if config.mqtt.enabled and config.mqtt.signals else None
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="links", daemon=True)
        self._closing = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._thread.join(5)

    @property
    def names(self) -> list[str]:
        modbus = self._config.modbus
        names = [device.label for device in modbus.devices if device.signals]
        names += [SOURCE] * bool(modbus.server and modbus.server.signals)
        return names + ([f"MQTT {self._broker.address}"] if self._broker else [])

    @property
    def problems(self) -> list[str]:
        return [f"{link}: {problem}" for link, problem in self._problems.items()]

    @property
    def unavailable(self) -> set[str]:
        """The signals for which a device last gave a "not available" code."""
        return {name for device in self._devices for name in device.unavailable}

    def observe(self, time_s: float, values: Mapping[str, float], source: str, period_s: float) -> None:
        self._readings.extend([(Feed(n, source, Rank.CONFIGURED, period_s), v) for n, v in values.items()])

    def take(self) -> list[Reading]:
        return [self._readings.popleft() for _ in range(len(self._readings))]

    async def _run(self) -> None:
        modbus = self._config.modbus
        self._devices = connect_devices([device for device in modbus.devices if device.signals], self)
        jobs: list[Coroutine[Any, Any, None]] = [device.run(self._note_devices) for device in self._devices]
        if modbus.server and modbus.server.signals:
            jobs.append(self._serve(modbus.server))
        if self._broker:
            jobs.append(self._subscribe(self._broker))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            while not self._closing:  # noqa: ASYNC110 (another thread sets it)
                await asyncio.sleep(0.1)
            for task in tasks:
                task.cancel()
        for device in self._devices:
            device.line.close()

    def _note_devices(self) -> None:
        for device in self._devices:
            if problem := device.silence or "; ".join(device.refusals):
                self._problems[device.settings.label] = problem

    async def _serve(self, settings: ServerSettings) -> None:
        """The PLC sees a sensor that is offline, with a heartbeat that stands still."""

        def note(problem: str) -> None:
            self._problems[SOURCE] = problem

        words = status_words(0, Regeneration.offline("only listening", datetime.now(UTC)))
        memory = RegisterMap(settings, self, lambda: words, lambda _: None, note)
        try:
            await (await Responder(settings, {settings.unit_id: memory}, note).open())
        except (OSError, UnicodeError) as error:
            note(f"{error}. If the daemon is running, stop it first")

    async def _subscribe(self, broker: Broker) -> None:
        messages, link = SignalMessages(self, broker.settings), f"MQTT {broker.address}"

        def receive(_: str, payload: bytes, retained: bool) -> None:
            try:
                messages.take(payload, retained)
            except ValueError as error:
                self._problems[link] = why_refused(error)

        while True:
            try:
                # With no id, it cannot evict the daemon.
                async with broker.connect(None, receive=receive) as client:
                    if not await client.listen_to(topic(self._config.engine.id, "signals")):
                        raise MqttError("the subscription was refused; check this user's access")
                    await client.listen()
            except MqttError as error:
                self._problems[link] = str(error)
            await asyncio.sleep(RETRY_S)
