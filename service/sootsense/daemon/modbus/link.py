"""Joins the Modbus devices and the server to the daemon's state."""

import asyncio
import uuid
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from math import isfinite
from typing import Any, Final

from sootsense.daemon.backoff import Backoff
from sootsense.daemon.commands import Commands
from sootsense.daemon.modbus.device import Coils, connect_devices
from sootsense.daemon.modbus.register_map import SOURCE, RegisterMap, status_words
from sootsense.daemon.modbus.responder import Responder
from sootsense.daemon.state import State
from sootsense.errors import InputError
from sootsense.messages import Inhibit, Regeneration
from sootsense.modbus_settings import ModbusSettings, ServerSettings

MISSES_FOR_A_FAULT: Final = 2  # a serial line loses a frame now and then
RELEASE_S: Final = 3.0
STOPPED_COILS: Final = {"request": False, "alarm": True, "heartbeat": False}


class ModbusLink:
    def __init__(self, state: State, settings: ModbusSettings, commands: Commands) -> None:
        self._state, self._settings, self._commands = state, settings, commands
        self.devices = connect_devices(settings.devices, state.sensor, self._coils)
        self._last_inhibit: bool | None = None

    async def start(self) -> list[Coroutine[Any, Any, None]]:
        """The jobs to run. Raises InputError if the server's port is taken."""
        serving = [await self._open_server(server)] if (server := self._settings.server) else []
        return [*serving, *(device.run(self.report) for device in self.devices)]

    async def close(self) -> None:
        """Once the jobs have ended: no heater may stay on behind a sensor that was stopped."""
        with suppress(TimeoutError):
            async with asyncio.timeout(RELEASE_S):
                await asyncio.gather(*(device.release(STOPPED_COILS) for device in self.devices))
        for device in self.devices:
            device.line.close()

    def report(self) -> None:
        state = self._state
        failing = [device for device in self.devices if device.misses >= MISSES_FOR_A_FAULT]
        silent = [f"{each.settings.label}: {each.silence}" for each in failing if each.silence]
        refused = [f"{each.settings.label}: {each.refusals[0]}" for each in failing if each.refusals]
        state.health.set("modbus_down", "; ".join(silent) or None)
        state.health.set("modbus_refused", "; ".join(refused) or None)
        state.polls = {each.settings.label: (each.polls, each.failed_polls) for each in self.devices}
        state.answered_s = max(device.answered_s for device in self.devices)

    @property
    def _heartbeat(self) -> int:
        """The core's own time, so that it stands still when the core does."""
        time_s = self._state.sensor.time_s
        return int(time_s) if isfinite(time_s) else 0

    def _status(self) -> Regeneration:
        """As on MQTT, a change is told only once it is stored."""
        state = self._state
        status = state.stored if state.changed() else state.regeneration()
        if status is None:
            status = Regeneration.offline("there is no status", datetime.now(UTC), state.sensor.engine)
            status.alarm = False  # the daemon is starting, or has no filter
        return status

    def _coils(self) -> Coils:
        last_beat, is_high = 0, False

        def present() -> dict[str, bool]:
            nonlocal last_beat, is_high
            # The coil toggles whenever the count has moved. Polled every 2 s, its lowest bit never would.
            is_high ^= self._heartbeat != last_beat
            last_beat, status = self._heartbeat, self._status()
            return {"request": status.request, "alarm": status.alarm, "heartbeat": is_high}

        return present

    def _inhibit(self, on: bool) -> None:
        """A PLC writes on every cycle. Its repeated 0 must not lift an inhibit that a person has set."""
        status = self._state.status
        if (status is None or status.inhibited != on) and (on or self._last_inhibit is not False):
            command = Inhibit(id=uuid.uuid4().hex, time=datetime.now(UTC), command="inhibit", on=on)
            self._commands.obey(command, SOURCE)
        self._last_inhibit = on

    def _on_refusal(self, reason: str) -> None:
        self._state.health.note("inbound_refused", f"{SOURCE}: {reason}")

    async def _open_server(self, settings: ServerSettings) -> Coroutine[Any, Any, None]:
        def words() -> list[int]:
            return status_words(self._heartbeat, self._status())

        memory = RegisterMap(settings, self._state.sensor, words, self._inhibit, self._on_refusal)
        responder = Responder(settings, {settings.unit_id: memory}, self._on_refusal)
        if settings.serial:
            return self._serve_serial(responder, settings.serial)
        try:
            return await responder.open()
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"modbus.server: cannot listen on {settings.line}: {error}. Each sensor needs its own port."
            ) from error

    async def _serve_serial(self, responder: Responder, name: str) -> None:
        health, backoff = self._state.health, Backoff()
        while True:
            try:
                serving = await responder.open()
                health.clear("modbus_server_down")
                await serving
            except OSError as error:
                health.report("modbus_server_down", f"{name}: {error}; retrying")
            await asyncio.sleep(backoff.next_s())
