"""The baseline daemon: python -m benchmarks.gateway.plain_daemon CONFIG

python-can's own bus, Notifier and AsyncBufferedReader, with metrics set at each sample.
"""

import asyncio
import json
import socket
import sys
import time
import tomllib
from collections.abc import AsyncIterator
from pathlib import Path

import aiomqtt
import can
from can.interfaces.socketcan import socketcan
from prometheus_client import Counter, Gauge, Histogram, start_http_server

from benchmarks.gateway.plain_model import MESSAGES, PlainSensor

FILTERS = [{"can_id": pgn << 8, "can_mask": 0x3FFFF00, "extended": True} for pgn in MESSAGES]
LEVELS = {"urgent": 1.25, "required": 1.0, "advised": 0.8, "ok": 0.0}


class UdpAsCan(socket.socket):
    def setsockopt(self, level: int, *rest: object) -> None:
        if level == socket.SOL_SOCKET:
            super().setsockopt(level, *rest)


def open_bus(settings: dict) -> can.BusABC:
    if settings.get("interface") == "slcan":
        return can.Bus(settings["channel"], "slcan", can_filters=FILTERS, **settings["options"])
    socketcan.create_socket = lambda: UdpAsCan(socket.AF_INET, socket.SOCK_DGRAM)
    socketcan.bind_socket = lambda sock, _: sock.bind(("127.0.0.1", settings["channel"]))
    bus = socketcan.SocketcanBus("udp", can_filters=FILTERS)
    bus.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)  # as much as sootsense asks for
    return bus


async def held_samples(sensor: PlainSensor) -> AsyncIterator[tuple[float, float]]:
    """With no CAN: twice a second, half a second of samples at the speed and torque that were last polled."""
    sensor.signals["exhaust_flow_kg_h"] = 500.0
    while True:
        await asyncio.sleep(0.5)
        if "speed_rpm" in sensor.signals:
            for _ in range(50):
                yield sensor.signals["speed_rpm"], sensor.signals["torque_nm"]


async def main(config: dict, folder: Path) -> None:
    sensor, limit_g = PlainSensor(config["model"]["path"]), config["filter"]["limit_g"]
    soot, rate = Gauge("soot_grams", "Load"), Gauge("soot_rate", "Rate")
    samples, duration = Counter("samples", "Samples"), Histogram("step_seconds", "Step")
    if "modbus" in config:
        from benchmarks.gateway.plain_links import serve_links

        _links = asyncio.create_task(serve_links(config, sensor, folder / "plain.db"))  # noqa: RUF006
    else:
        start_http_server(config["metrics"]["port"], "127.0.0.1")
    stride, count, level = round(100 / config["mqtt"]["telemetry_hz"]), 0, None
    nodelay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]

    async with aiomqtt.Client("127.0.0.1", config["mqtt"]["port"], socket_options=nodelay) as client:
        if has_can := config["can"].get("enabled", True):
            source = can.AsyncBufferedReader()
            can.Notifier(open_bus(config["can"]), [source], loop=asyncio.get_running_loop())
        else:
            source = held_samples(sensor)
        async for message in source:
            started_s = time.perf_counter()
            if not has_can:
                sensor.step(*message)
            elif not sensor.take(message.arbitration_id, message.data):
                continue
            count += 1
            soot.set(sensor.soot_g)
            rate.set(sensor.rate_g_s)
            samples.inc()
            duration.observe(time.perf_counter() - started_s)
            previous, level = (
                level,
                next(name for name, at in LEVELS.items() if sensor.soot_g >= at * limit_g),
            )
            if level != previous or count % 1000 == 0:
                status = {"level": level, "soot_g": sensor.soot_g, "time": time.time()}
                await client.publish("sootsense/rig/regeneration", json.dumps(status), qos=1, retain=True)
            if level == "urgent":  # the benchmark does the same to sootsense, by a command
                sensor.soot_g = 0.65 * limit_g
            if count % stride == 0:
                outputs = {"opacity_pct": sensor.opacity_pct}
                telemetry = {"time": time.time(), "signals": sensor.signals, "outputs": outputs}
                telemetry |= {"soot_rate_g_h": 3600 * sensor.rate_g_s, "soot_g": sensor.soot_g}
                await client.publish("sootsense/rig/telemetry", json.dumps(telemetry))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    asyncio.run(main(tomllib.loads(path.read_text()), path.parent))
