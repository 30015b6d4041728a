"""sootsense train"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sootsense.cli.model_options import RATE_HZ, effort_option, model_options, report_beside, report_option
from sootsense.cli.options import PATH, json_option, print_json
from sootsense.cli.row_options import seed_option

if TYPE_CHECKING:
    from sootsense.training.task import Task


@click.command()
@click.argument("tables", nargs=-1, required=True, type=PATH)
@model_options
@report_option
@click.option("--no-report", is_flag=True, help="Write no report, which saves a second or two.")
@click.option("--rate-hz", type=RATE_HZ, help="The model's rate.  [default: the tables']")
@effort_option
@click.option("--members", default=30, type=click.IntRange(5, 60), help="The most fits to average, in fives.")
@click.option(
    "--optimiser",
    default="lm",
    type=click.Choice(["lm", "momentum"]),
    help="Levenberg-Marquardt, or the paper's gradient descent with momentum.",
)
@seed_option
@json_option
def command(
    tables: tuple[Path, ...],
    task: "Task",
    out: Path,
    report: Path | None,
    no_report: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train a dynamic (NLARX) model on recordings, in free run."""
    from sootsense.files.atomic import check_outputs
    from sootsense.files.tables import read_table

    report = None if no_report else report or report_beside(out)
    check_outputs([out, report], tables)
    recordings = [task.read(read_table(path)) for path in tables]

    from dataclasses import replace

    from sootsense.training.graph import save_model
    from sootsense.training.prediction import compare
    from sootsense.training.trainer import Settings, train
    from sootsense.training.verdict import Evaluation, training_cautions

    with progress_bar() as progress:
        trained = train(recordings, task, Settings(**settings), progress)
    spec, model = trained.spec, save_model(trained.graph, trained.spec, out)
    used = [task.columns.index(entry.column) for entry in spec.inputs]
    fitted = Evaluation.of(spec, [compare(model, replace(r, inputs=r.inputs[:, used])) for r in recordings])
    if report:
        fitted.write_report(report, out.name, trained)

    for caution in training_cautions(trained):
        click.echo(caution, err=True)
    if as_json:
        print_json(
            {
                "model": str(out),
                "report": report and str(report),
                "inputs": [entry.column for entry in spec.inputs],
            }
            | spec.model_dump(include={"output", "unit", "period_s", "delay_s", "members", "error_band"})
            | {"held_out": trained.held_out.as_dict(), "training": fitted.scores.as_dict()}
            | {"dropped": trained.dropped, "structures": spec.provenance["structures"]}
            | {"searched": len(trained.searched), "warnings": training_cautions(trained)}
        )
        return
    click.echo(f"Tried {len(trained.searched)} structures and averaged {spec.members} networks.")
    click.echo(
        f"The period is {spec.period_s:g} s, and the output trails the inputs by {spec.delay_s:.3g} s."
    )
    click.echo(f"\nFree run on held-out blocks:\n{trained.held_out}\n\nWrote {out}")
    if report:
        click.echo(f"Wrote {report}")


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal, and a line for each tenth elsewhere."""
    from rich.console import Console
    from rich.progress import Progress

    console, tenths = Console(stderr=True), set[int]()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        job = bar.add_task("Searching", total=1.0)

        def show(share: float, text: str) -> None:
            bar.update(job, completed=share, description=f"Searching: {text}")
            if not console.is_terminal and int(10 * share) not in tenths:
                tenths.add(int(10 * share))
                click.echo(f"Searching, {share:.0%}: {text}", err=True)

        yield show
