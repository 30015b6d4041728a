"""CPU time to import a reader and get a table's columns as numbers, in a fresh process, beside pandas.

python -m benchmarks.tables
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

OURS = (
    "from sootsense.files.tables import read_table;"
    "table = read_table('t.csv'); table.time_s(); [table.column(name) for name in 'abc']"
)
# pandas is told the file's form, which sootsense has to find.
FORMS = {
    "plain": ({}, ""),
    "decimal commas": ({"sep": ";", "decimal": ","}, "sep=';', decimal=','"),
    "date-times": ({}, "parse_dates=['time']"),
}


def cpu_s(script, folder, bytecode):
    # pip compiles what it installs. Without that, this would mostly time the compiling of pandas' source.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}

    def once():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once() for _ in range(3))


def main(bytecode):
    print(f"{'Rows':>10}  {'Form':16}{'sootsense':>10}{'pandas':>8}")
    for rows in (1000, 1_000_000):
        values = np.random.default_rng(0).normal(1000, 300, (rows, 3)).round(3)
        for form, (saving, reading) in FORMS.items():
            frame = pd.DataFrame(values, columns=list("abc"))
            steps = np.arange(rows)
            frame["time"] = (
                pd.to_datetime(1e12 + 10 * steps, unit="ms") if form == "date-times" else steps / 100
            )
            with tempfile.TemporaryDirectory() as folder:
                frame.to_csv(Path(folder, "t.csv"), index=False, **saving)
                theirs = cpu_s(f"import pandas; pandas.read_csv('t.csv', {reading})", folder, bytecode)
                ours = cpu_s(OURS, folder, bytecode)
            print(f"{rows:10,}  {form:16}{ours:10.2f}{theirs:8.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as bytecode:
        main(bytecode)
