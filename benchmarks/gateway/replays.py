"""Whole `replay` commands beside python-can's reader, cantools and an onnxruntime loop."""

import gzip
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.gateway.plain_network import write_network
from benchmarks.gateway.rig import MODEL, SHARED
from tests.support.engines import write_config
from tests.support.requirements import ROOT

# The child reports its own peak, since `ru_maxrss` starts from the size of its parent.
_WITH_PEAK = (
    "import atexit, runpy, sys;"
    "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr));"
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)


def write_log(name: str, repeats: int, folder: Path) -> Path:
    """A recording, uncompressed, and played several times over."""
    path = folder / f"{name}-{repeats}.log"
    if not path.exists():
        lines = gzip.decompress((SHARED / f"can/{name}.log.gz").read_bytes()).decode().splitlines(True)
        rows = [(float(line[1 : line.index(")")]), line[line.index(")") :]) for line in lines]
        rows = [row for row in rows if row[0] >= rows[0][0]]
        span_s = max(rows)[0] - rows[0][0]
        with path.open("w") as file:
            for n in range(repeats):
                file.writelines(f"({time_s + n * span_s:.6f}{rest}" for time_s, rest in rows)
    return path


def replay(side: str, python: Path, name: str, repeats: int) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    folder = python.parents[2]
    log = write_log(name, repeats, folder)
    config = write_config(
        folder, engine={"displacement_l": 12.9, "reference_torque_nm": 2457}, model={"path": MODEL}
    )
    arguments = {
        "sootsense": ["sootsense", "replay", log, "-c", config, "--initial-soot-g", "0", "--json"],
        "baseline": ["benchmarks.gateway.plain_replay", write_network(folder), log],
    }
    started_s = time.monotonic()
    done = subprocess.run(
        [python, "-c", _WITH_PEAK, *arguments[side]], cwd=ROOT, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - started_s, int(done.stderr.split("VmHWM:")[1].split()[0]) / 1024
