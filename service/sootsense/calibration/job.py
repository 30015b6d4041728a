"""One `calibrate`: gather the evidence, fit it, and put the result where the daemon looks."""

import glob
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final
from uuid import uuid4

from sootsense.assembly import build_sensor, load_calibration
from sootsense.calibration.cautions import cautions
from sootsense.calibration.fit import fit, weighed_ecu_full_g
from sootsense.calibration.runs import Recorder, Run
from sootsense.calibration.summary import summarise
from sootsense.config import Config, load_config
from sootsense.dpf.calibration import Calibration
from sootsense.dpf.observer.weighing import SHORTEST_LOADING_H
from sootsense.dpf.settings import MAX_SOOT_G
from sootsense.dpf.tuning import Tuning
from sootsense.errors import InputError
from sootsense.files.atomic import check_outputs, replacing
from sootsense.replay.run import replay
from sootsense.store.reading import read_history

LATEST_WEIGHINGS: Final = 6  # older ones are of a younger engine

Weighing = tuple[str, float, float]  # a log or a pattern, and the grams before and after


def calibrate(
    config_path: Path, logs: Sequence[Path], weighings: Sequence[Weighing], write: bool = True
) -> dict[str, Any]:
    config = load_config(config_path)
    path, previous = config.calibration_path, None
    with suppress(InputError):  # calibrating again is the remedy for a damaged file
        previous = load_calibration(path)
    # The evidence is gathered with no calibration, so that calibrating twice gives the same result.
    absent = path.with_name(f"{path.name}.{uuid4().hex}")
    bare = config.model_copy(update={"state": config.state.model_copy(update={"calibration": absent})})
    base = _base_tuning(config_path, bare, previous, bool(weighings))

    stretches = [(Run(Path(name).name, *_checked(name, *grams)), _expand(name)) for name, *grams in weighings]
    if logs:
        stretches.append((Run(logs[0].name + " and the rest" * (len(logs) > 1)), list(logs)))
    if write:
        check_outputs([path], [config_path, *(log for _, paths in stretches for log in paths)])
    runs = [_record(run, paths, bare, base) for run, paths in stretches] or _weighings_in_history(
        config, base
    )
    result = fit(runs, base, previous)
    if write:
        _write(result.calibration, path)
    return summarise(result, base, previous, path if write else None, cautions(runs, result, base, previous))


def _base_tuning(config_path: Path, config: Config, previous: Calibration | None, weighed: bool) -> Tuning:
    tracker = build_sensor(config).filter
    if tracker is None:
        raise InputError(f"{config_path} has no [filter], so there is nothing to calibrate.")
    settings = tracker.settings
    full_g = settings.ecu_full_g or (None if weighed else weighed_ecu_full_g(previous))
    if not (limit_g := settings.limit_g or full_g):
        raise InputError(
            f"{config_path}: calibration is in grams, so set filter.limit_g to the load at which the ECU "
            "regenerates. A rough figure will do."
        )
    return Tuning.of(
        settings.model_copy(update={"limit_g": limit_g, "ecu_full_g": full_g}),
        None,
        tracker.model,
        tracker.wiring,
    )


def _checked(name: str, start_g: float, end_g: float) -> tuple[float, float]:
    if not (0 <= start_g <= MAX_SOOT_G and 0 <= end_g <= MAX_SOOT_G):
        raise InputError(
            f"--weighing {name} {start_g:g} {end_g:g}: give grams of soot, 0 or more: "
            "the filter's weight less its weight when clean."
        )
    return start_g, end_g


def _expand(name: str) -> list[Path]:
    """A name that matches nothing is kept, for the reader to say that it is missing."""
    matches = [] if Path(name).exists() else sorted(glob.glob(name))  # noqa: PTH207 - it may be absolute
    return [Path(match) for match in matches or [name]]


def _record(run: Run, paths: Sequence[Path], config: Config, base: Tuning) -> Run:
    """Fill the run from its logs."""
    recorder = Recorder(run, base)
    played = replay(paths, config, None, lambda _, each: recorder(each), progress=True, steps_filter=False)
    run.warnings += (*played.warnings, *recorder.warnings())
    return run


def _weighings_in_history(config: Config, base: Tuning) -> list[Run]:
    """Zero is a cleaned filter, not a weighing. A balance under another model says nothing of this one."""
    runs: list[Run] = []
    for event in read_history(config.state.path, config.engine):
        if runs and runs[-1].end_g == event.get("withdrawn_g"):  # it was given again, as an estimate
            runs.pop()
        balance = event.get("balance") if event["type"] == "load_set" else None
        if not balance or not base.model or balance["model_digest"] != base.model.digest:
            continue
        soot_g, before_g = event["soot_g"], balance["start_g"]
        if balance["hours"] >= SHORTEST_LOADING_H:
            runs.append(Run.from_balance(f"set-load at {event['time']}", soot_g, balance, base))
        elif runs and runs[-1].end_g == before_g and soot_g not in (0, before_g):
            runs[-1].end_g = soot_g
            runs[-1].warnings = [
                f"{before_g:g} g was taken for a slip, and {soot_g:g} g for the weighing. "
                "If the filter was cleaned or changed in between, the gain is wrong."
            ]
    if not (runs := [run for run in runs if run.end_g]):
        raise InputError(
            f"{config.state.path} holds no weighing made with this model. Run a loading between two "
            "`sootsense set-load`s, or give logs: --weighing LOG START_G END_G."
        )
    return runs[-LATEST_WEIGHINGS:]


def _write(calibration: Calibration, path: Path) -> None:
    if path.is_file():
        with replacing(path.with_name(f"{path.name}.previous")) as draft:
            shutil.copyfile(path, draft)
    with replacing(path) as draft:
        draft.write_text(calibration.model_dump_json(indent=2) + "\n", encoding="utf-8")
