from pathlib import Path
from typing import Any, Literal

import click

from sootsense.cli.model_options import EachOptionOnce
from sootsense.cli.options import PATH, json_option, print_json


@click.command(cls=EachOptionOnce)
@click.argument("model_path", metavar="MODEL.onnx", type=PATH)
@click.option(
    "--format", "kind", required=True, type=click.Choice(["c", "fmu"]), help="C99, or an FMI 2.0 unit."
)
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A folder for C; a file for an FMU."
)
@click.option("--name", default="model", help="Begins each C identifier and file name.")
@json_option
def command(model_path: Path, kind: Literal["c", "fmu"], out: Path, name: str, as_json: bool) -> None:
    """Write a model as C for an ECU, or as an FMU for Simulink and test rigs."""
    from sootsense.api.model import load
    from sootsense.files.atomic import check_outputs

    check_outputs([out], [model_path])
    result: dict[str, Any] = load(model_path).export(out, kind, name)
    if result.get("platforms") == []:
        click.echo(
            "No C compiler was found, so the unit holds only its source. Set CC to add a binary.", err=True
        )
    if as_json:
        print_json(result)
        return
    click.echo(f"Wrote {', '.join(result['files'])}")
    if kind == "c":
        click.echo(
            f"The state has {result['state_bytes']:,} bytes, and a step's arrays {result['stack_bytes']:,}."
        )
    elif result["platforms"]:
        click.echo(f"It holds its source, and a binary for {' and '.join(result['platforms'])}.")
