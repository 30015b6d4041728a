"""Starts either daemon in a plain install, and sends it `can_frame` structs over loopback UDP."""

import os
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gateway.plain_model import MESSAGES, REFERENCE_NM
from benchmarks.gateway.plain_network import write_network
from sootsense.signals.decoder import Decoder
from sootsense.signals.frame import Frame
from tests.support.engines import write_config
from tests.support.mosquitto import Mosquitto, Subscriber
from tests.support.requirements import ROOT, eventually, free_port

MODEL = ROOT / "models/demo_engine.onnx"
SHARED = Path(os.environ.get("SHARED_RECORDINGS", ROOT.parent / "shared"))
SIDES = {"sootsense": "benchmarks.gateway.our_daemon", "baseline": "benchmarks.gateway.plain_daemon"}
UDP_SEGMENT = 103
KERNEL_FILTERS = {"sootsense": Decoder().wants, "baseline": lambda can_id: can_id >> 8 & 0x3FFFF in MESSAGES}


def plain_install(folder: Path) -> Path:
    """The Python of a new environment with no extras."""
    subprocess.run(["uv", "venv", "-q", folder], check=True)
    subprocess.run(
        [
            "uv",
            "pip",
            "install",
            "-q",
            "--compile-bytecode",
            "-p",
            folder,
            "--reinstall-package",
            "sootsense",
            ROOT,
        ],
        check=True,
    )
    return folder / "bin/python"


def packed(frame: Frame) -> bytes:
    return struct.pack("=IB3x8s", frame[2], len(frame[3]), frame[3])


@dataclass
class Running:
    process: subprocess.Popen
    started_s: float
    plc: Subscriber
    link: socket.socket
    port: int
    output: Path

    def play(self, frames: Iterable[Frame]) -> list[float]:
        """Send in real time. Returns the wall time at which each frame went."""
        start_s, sent_s = time.monotonic(), []
        for frame in frames:
            if (wait_s := start_s + frame[0] - time.monotonic()) > 0:
                time.sleep(wait_s)
            sent_s.append(time.time())
            self.send(packed(frame))
        return sent_s

    def send(self, data: bytes) -> None:
        self.link.sendto(data, ("127.0.0.1", self.port))

    def cpu_s(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def socket_line(self) -> list[str] | None:
        rows = (line.split() for line in Path("/proc/net/udp").read_text().splitlines())
        return next((row for row in rows if row[1] == f"0100007F:{self.port:04X}"), None)


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def running(
    side: str, python: Path, telemetry_hz: float = 1, limit_g: float = 60, wait: bool = True
) -> Iterator[Running]:
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(Path(name), "allow_anonymous true\nset_tcp_nodelay true") as broker,
    ):
        folder, port = Path(name), free_port()
        config = write_config(
            folder,
            engine={"reference_torque_nm": REFERENCE_NM, "displacement_l": 12.9},
            model={"path": MODEL if side == "sootsense" else write_network(folder)},
            filter={"limit_g": limit_g, "caution_sigmas": 0},
            mqtt={"port": broker.port, "telemetry_hz": telemetry_hz, "commands": True},
            metrics={"port": free_port()},
        )
        if side == "sootsense":
            set_load = [python, "-m", "sootsense", "set-load", "0", "-c", config]
            subprocess.run(set_load, check=True, capture_output=True)
        plc, output = broker.subscribe(), folder / "output"
        with output.open("w") as out, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
            link.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 16)  # the kernel cuts each send into can_frames
            command, started_s = [python, "-u", "-m", SIDES[side], config, str(port)], time.monotonic()
            process = subprocess.Popen(command, cwd=ROOT, stdout=out, stderr=subprocess.DEVNULL)
            try:
                daemon = Running(process, started_s, plc, link, port, output)
                if wait:
                    eventually(daemon.socket_line)
                    time.sleep(1)
                yield daemon
            finally:
                process.kill()
                process.wait()
