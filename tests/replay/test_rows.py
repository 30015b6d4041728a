"""A steady stretch of a table is taken whole. It must give what its rows give one by one."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from sootsense.replay.rows import play_rows
from sootsense.sensor import Sensor
from sootsense.signals.feed import Feed, Rank
from tests.support.engines import linear_model, sensor_in

ROWS = 900
USUAL = {
    **{"speed_rpm": 1500, "filter_temp_c": 300, "filter_dp_kpa": 4, "regen_active": 0},
    **{"torque_nm": 300, "torque_pct": 30, "friction_pct": 8, "reference_torque_nm": 900, "power_kw": 40},
    **{"exhaust_flow_kg_h": 200, "air_flow_kg_h": 190, "fuel_rate_l_h": 9},
}
LOADS = (["torque_nm"], ["power_kw"], ["torque_pct", "friction_pct", "reference_torque_nm"])
FLOWS = ([], ["exhaust_flow_kg_h", "fuel_rate_l_h"], ["air_flow_kg_h", "fuel_rate_l_h"], [])


def table(seed):
    """In any order of columns, with jitter, gaps, repeated times, empty cells, zeros and wild values."""
    random = np.random.default_rng(seed)
    names = random.permutation([*list(USUAL)[:4], *LOADS[seed % 3], *FLOWS[seed % 4]]).tolist()
    period_s, jitter = random.choice([1, 1, 0.25, 2]).item(), random.choice([0, 0.3])
    steps_s = period_s * random.uniform(1 - jitter, 1 + jitter, ROWS)
    steps_s[random.integers(ROWS, size=3)] = 0, 3 * period_s, 200
    spread = [0.6 if name.startswith("torque") else 0.05 for name in names]
    rows = np.array([USUAL[name] for name in names]) * random.normal(1, spread, (ROWS, len(names)))
    for value in (np.nan, np.nan, 0, 0, 1e13):
        first, column = random.integers(ROWS), random.integers(len(names))
        rows[first : first + random.choice([1, 8, 120]), column] = value
    rows[400:480, names.index("speed_rpm")] *= seed % 2
    feeds = [Feed(n, "table", Rank.CONFIGURED, inf if n.startswith("reference") else period_s) for n in names]
    return steps_s.cumsum(), feeds, rows


def one_by_one(sensor, times_s, feeds, rows):
    for time_s, values in zip(times_s.tolist(), rows.tolist(), strict=True):
        sensor.read(time_s, zip(feeds, values, strict=True))


def course(folder, seed, play):
    sensor, intervals = sensor_in(folder, engine={"displacement_l": 4.5}), []
    sensor.on_interval, sensor.batch_s, sensor.steps_filter = intervals.append, 100.0, False
    play(sensor, *table(seed))
    sensor.finish(sensor.time_s + 30)
    facts = [replace(each, soot_g=0, unobserved_s=0, outputs=()) for each in intervals]
    numbers = [n for each in intervals for n in (each.soot_g, each.unobserved_s, each.outputs[0] or 0.0)]
    numbers += [value for each in sensor.signal_table.statistics().values() for value in each.values()]
    return facts, numbers


@pytest.mark.parametrize("seed", range(12))
def test_taking_steady_stretches_whole_changes_no_interval(tmp_path, monkeypatch, seed):
    linear_model(tmp_path / "soot.onnx", constant=99, per_nm=0.1, unit="mg/m3", period_s=0.1)
    facts, numbers = course(tmp_path, seed, one_by_one)
    singles, read = [], Sensor.read
    monkeypatch.setattr(Sensor, "read", lambda *arguments: singles.append(read(*arguments)))
    whole_facts, whole_numbers = course(tmp_path, seed, play_rows)
    assert whole_facts == facts
    assert whole_numbers == pytest.approx(numbers, rel=1e-6, abs=1e-9)
    assert len(singles) < ROWS - 50
