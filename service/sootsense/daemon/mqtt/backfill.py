"""Sends the history's minutes from the store, so that those of an outage follow when the broker is back."""

import asyncio
import time
from contextlib import suppress
from typing import Any, Final

from sootsense.config import Config
from sootsense.daemon.health import log
from sootsense.daemon.mqtt.client import Client, MqttError
from sootsense.daemon.state import State
from sootsense.errors import InputError
from sootsense.messages import HistoryMinute, topic
from sootsense.store.history import History, delivered_key
from sootsense.store.layout import DamagedStoreError

BATCH_ROWS: Final = 30
PAUSE_S: Final = 0.005  # between two minutes, so that a backlog takes little of the link and the processor
FIRST_REST_S, LONGEST_REST_S = 5.0, 3600.0


class Backfill:
    """One small message is under way at a time, and none while an event waits. So the status never queues."""

    def __init__(self, state: State, config: Config) -> None:
        self._state, self._path, self._topic = state, config.state.path, topic(config.engine.id, "history")
        self._rest_s, self._resume_s = 0.0, 0.0

    async def run(self, client: Client) -> None:
        """Runs for one session, and never ends it: a broker that refuses this topic must get the status."""
        state = self._state
        while True:
            await asyncio.sleep(self._resume_s - time.monotonic())
            state.minutes_stored.clear()
            records = await asyncio.to_thread(self._undelivered)
            try:
                for record in records:
                    await self._send(client, record)
            except MqttError as error:
                log.warning(
                    "the broker took no minute on %s: %s; retrying in %g s", self._topic, error, self._rest_s
                )
            if not records:
                await state.minutes_stored.wait()

    def _undelivered(self) -> list[dict[str, Any]]:
        with suppress(InputError, DamagedStoreError, OSError):  # the next commit reports it
            after_key = delivered_key(self._path, self._state.minutes_delivered)
            for batch in History(self._path, after_key=after_key).batches(BATCH_ROWS):
                return list(batch.records())
        return []

    async def _send(self, client: Client, record: dict[str, Any]) -> None:
        await asyncio.sleep(PAUSE_S)
        while self._state.outbox.events:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        # The rest is set beforehand, since some brokers refuse a topic by closing the connection.
        self._rest_s = min(4 * self._rest_s or FIRST_REST_S, LONGEST_REST_S)
        self._resume_s = time.monotonic() + self._rest_s
        await client.deliver(self._topic, HistoryMinute(**record).model_dump_json())
        self._rest_s, self._resume_s, self._state.minutes_delivered = 0.0, 0.0, record["id"]
