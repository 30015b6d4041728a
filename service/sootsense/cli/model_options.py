"""The options of every command that makes a model: what goes in, what comes out, and how it was measured."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sootsense.cli.options import PATH
from sootsense.cli.row_options import Finite

RATE_HZ = Finite(1e-7, 1e5)  # the periods that a model file can hold
effort_option = click.option(
    "--effort", default=1.0, type=Finite(0.01, 100), help="Multiplies the search's work."
)
report_option = click.option("--report", type=PATH, help="The HTML report.  [default: MODEL.report.html]")

_OPTIONS = (
    click.option("--inputs", required=True, metavar="A,B", help="The input columns."),
    click.option("--output", required=True, metavar="Y", help="The column to estimate."),
    click.option(
        "--unit",
        default="",
        help="What the output measures. Soot is in opacity_pct, k_per_m, fsn, mg/m3, mg/s or g/h; "
        "any other unit makes a plain virtual sensor.",
    ),
    click.option(
        "--signal",
        "signals",
        multiple=True,
        metavar="COLUMN=SIGNAL",
        help="The daemon's name for a column, such as N=speed_rpm. Repeatable.",
    ),
    click.option("--path-length-m", default=0.43, help="The opacimeter's optical path."),
    click.option("--zero-offset", default=0.0, help="What the instrument reads in clean air."),
    click.option("--out", type=PATH, required=True, metavar="MODEL.onnx", help="The model file to write."),
)


def report_beside(model: Path) -> Path:
    return model.with_suffix(".report.html")


def model_options(function: Callable[..., None]) -> Callable[..., None]:
    """The command receives `task`, a `training.task.Task`, and `out`."""

    @functools.wraps(function)
    def with_task(
        inputs: str,
        output: str,
        unit: str,
        signals: tuple[str, ...],
        path_length_m: float,
        zero_offset: float,
        **others: Any,
    ) -> None:
        from sootsense.training.task import Task

        forecast = bool(others.get("horizon_s"))  # which may take its own output as an input
        task = Task.parse(inputs, output, unit, signals, path_length_m, zero_offset, forecast)
        function(task=task, **others)

    decorated: Callable[..., None] = with_task
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
