"""The baseline's other links: pymodbus's client and server, minutes in SQLite, and a page on Tornado."""

import asyncio
import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from prometheus_client import generate_latest
from pymodbus.client import AsyncModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from tornado.web import Application, RequestHandler

from benchmarks.gateway.plain_model import PlainSensor

POLL_S = 0.5  # as sootsense's default


class Answer(RequestHandler):
    def initialize(self, make: Callable[[], object]) -> None:
        self.make = make

    def get(self) -> None:
        self.write(self.make())


async def serve_links(config: dict, sensor: PlainSensor, store_path: Path) -> None:
    limit_g, (device,) = config["filter"]["limit_g"], config["modbus"]["devices"]

    async def fill(_function, _start, _address, _count, registers, _written) -> None:
        ratio = sensor.soot_g / limit_g
        registers[:4] = int(time.time()) & 0xFFFF, int(ratio >= 1), int(1000 * ratio), int(10 * sensor.soot_g)

    def present() -> dict:
        return {"soot_g": sensor.soot_g, "opacity_pct": sensor.opacity_pct, "signals": sensor.signals}

    def rows(since_s: float) -> dict:
        query = "SELECT time, json FROM minutes WHERE time > ?"
        return {"rows": store.execute(query, [time.time() - since_s]).fetchall()}

    with closing(sqlite3.connect(store_path)) as store:
        store.execute("CREATE TABLE minutes (time REAL PRIMARY KEY, json TEXT)")
        routes = {
            "/metrics": generate_latest,
            "/api/present": present,
            "/api/events": lambda: rows(600),
            "/api/trend": lambda: rows(3600),
        }
        application = Application([(path, Answer, {"make": make}) for path, make in routes.items()])
        application.listen(config["metrics"]["port"], "127.0.0.1")
        registers = SimDevice(1, SimData(0, count=32, datatype=DataType.REGISTERS), action=fill)
        server = ModbusTcpServer(registers, address=("127.0.0.1", config["modbus"]["server"]["port"]))
        await server.serve_forever(background=True)
        client, stored_s = AsyncModbusTcpClient(device["host"], port=device["port"]), time.time()
        await client.connect()
        while True:
            reply = await client.read_input_registers(0, count=len(device["signals"]))
            sensor.signals.update(
                zip(device["signals"], (word / 10 for word in reply.registers), strict=True)
            )
            for coil, on in enumerate((sensor.soot_g >= limit_g, False, int(time.time()) % 2 == 0)):
                await client.write_coil(coil, on)
            if time.time() - stored_s >= 60:
                with store:
                    stored_s = time.time()
                    store.execute("INSERT INTO minutes VALUES (?, ?)", (stored_s, json.dumps(present())))
            await asyncio.sleep(POLL_S)
