"""`python -m benchmarks.closed_loop`: prints each figure beside its target. All figures are simulated."""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import click

from benchmarks.closed_loop import rivals, through_can
from benchmarks.closed_loop.life import SERVICE_G, VOLUME_L, Life, live
from benchmarks.closed_loop.score import SETUPS, misses, score
from benchmarks.closed_loop.tapes import Tapes
from sootsense.reports.cells import text_table

LOADINGS_A_LIFE = 9
RIVALS = (
    "fixed interval, same peak",
    "fixed interval, up to service",
    "bare integrator",
    "pressure threshold",
)
tapes_for = cache(Tapes)


def _live(name: str, seed: int) -> Life:
    setup = SETUPS[name]
    click.echo(f"{name}: filter {seed}", err=True)
    tapes = tapes_for(setup.sensors)
    return live(seed, tapes, sensors=setup.sensors, calibrated=setup.calibrated, loadings=LOADINGS_A_LIFE)


def _rivals(peak_g: float, life: Life) -> list[rivals.Tally]:
    tapes = tapes_for(True)
    rules = (
        rivals.fixed_interval(life, tapes, peak_g),
        rivals.fixed_interval(life, tapes, SERVICE_G),
        rivals.bare_integrator(life),
        rivals.pressure_threshold(life, tapes),
    )
    return [rivals.follow(rule, life, tapes) for rule in rules]


def _print_rivals(ours: dict[str, float], tallies: Sequence[Sequence[rivals.Tally]]) -> list[str]:
    rows = [("sootsense", ours["loadings"], ours["peak_g_l"], None)]
    for name, column in zip(RIVALS, zip(*tallies, strict=True), strict=True):
        regenerations = sum(tally.regenerations for tally in column)
        peak_g_l = max(tally.peak_g for tally in column) / VOLUME_L
        rows.append((name, regenerations, peak_g_l, 100 * (1 - ours["loadings"] / regenerations)))
    click.echo(text_table(("trigger", "regenerations", "peak, g/L", "sootsense saves, %"), rows))
    return ["fewer than 30 % of regenerations are saved"] * (rows[1][3] < 30)


@click.command()
@click.option("--filters", default=23, help=f"Each is loaded {LOADINGS_A_LIFE} times under each set-up.")
@click.option("--first-seed", default=70, help="Seeds below 70 and from 1000 were used in tuning.")
@click.option("--setup", "names", type=click.Choice(SETUPS), multiple=True, help="By default, all.")
@click.option("--jobs", default=1)
def main(filters: int, first_seed: int, names: Sequence[str], jobs: int) -> None:
    seeds, failed = range(first_seed, first_seed + filters), []
    with ProcessPoolExecutor(jobs) as pool:
        for name in names or SETUPS:
            lives = list(pool.map(partial(_live, name), seeds))
            figures = score(lives)
            click.echo(text_table((f"{name} (simulated)", ""), list(figures.items())))
            failed += [f"{name}: {miss}" for miss in misses(SETUPS[name].targets, figures)]
            if SETUPS[name].sensors and SETUPS[name].calibrated:
                tallies = list(pool.map(partial(_rivals, figures["peak_g_l"] * VOLUME_L), lives))
                failed += _print_rivals(figures, tallies)
                rows = through_can.compare(first_seed, tapes_for(True))
                click.echo(text_table(list(rows[0]), [list(row.values()) for row in rows]))
                if any(abs(row["can_trigger_h"] / row["tape_trigger_h"] - 1) > 0.02 for row in rows):
                    failed.append("the trigger through CAN frames is over 2 % from the tape's")
    click.echo("\n".join(f"Missed: {miss}" for miss in failed) or "Every target is met.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
