"""The far ends of the other links: a Modbus I/O module, a PLC, the open page, and Prometheus."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count

from pymodbus.client import ModbusTcpClient

from tests.support.browser import fetch
from tests.support.modbus import Peer
from tests.support.requirements import eventually, free_port, listening

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # or it dumps its frames when a run ends

# Seconds between requests: the page's own, and Prometheus's usual.
REQUESTS = {"/api/present": 2, "/api/events": 10, "/api/trend": 30, "/metrics": 15}
SIGNALS = {
    "filter_temp_c": {"input_register": 0, "scale": 0.1},
    "filter_outlet_temp_c": {"input_register": 1, "scale": 0.1},
}
ENGINE_SIGNALS = {
    "speed_rpm": {"input_register": 2, "scale": 0.1},
    "torque_nm": {"input_register": 3, "scale": 0.1},
}


@contextmanager
def other_links(http_port: int, with_engine: bool) -> Iterator[dict]:
    """Gives the `[modbus]` section. `with_engine` is for one with no CAN. It fails if a link is unused."""
    modbus_port, done, answers = free_port(), threading.Event(), Counter()

    def poll() -> None:
        eventually(lambda: listening(http_port) and listening(modbus_port))
        with closing(ModbusTcpClient("127.0.0.1", port=modbus_port)) as plc:
            for second in count():
                started_s = time.monotonic()
                answers["plc"] += not plc.read_input_registers(0, count=6).isError()
                for path, every_s in REQUESTS.items():
                    if second % every_s == 0:
                        answers[path] += fetch(http_port, path)[0] == 200
                if done.wait(started_s + 1 - time.monotonic()):
                    return

    with Peer({0: 2500, 1: 2400, 2: 15_000, 3: 1000}) as module:
        poller = threading.Thread(target=poll)
        poller.start()
        coils = {"request": 0, "alarm": 1, "heartbeat": 2}
        signals = SIGNALS | ENGINE_SIGNALS if with_engine else SIGNALS
        device = {"host": "127.0.0.1", "port": module.port, "signals": signals, "coils": coils}
        try:
            yield {"devices": [device], "server": {"port": modbus_port}}
        finally:
            done.set()
            poller.join()
        assert module.reads and module.coils and all(answers[name] for name in ("plc", *REQUESTS)), answers
