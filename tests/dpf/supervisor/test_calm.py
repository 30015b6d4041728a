"""A decision that is skipped must be one that would have changed nothing."""

from random import Random

import pytest

from sootsense.dpf.interval import Engine
from sootsense.dpf.supervisor.control import Control
from sootsense.dpf.supervisor.monitor import Monitor
from tests.dpf.bench import WITH_PRESSURE, Bench, true_dp_kpa, wobble

SETTINGS = (
    {},
    {"catalysed": True, "longest_request_s": 400, "rest_s": 200, "ignored_after_s": 100},
    {"backstop_hours": 0.3, "backstop_fuel_l": 4, "backstop_dp_kpa": 8},
    {"regenerates": "parked", "longest_request_s": 400, "rest_s": 100},
    {"mode": "monitor", "limit_g": 20},
)


def course(seed):
    """Every status and event of a drawn life, in which the load passes the levels and things go wrong."""
    random, settings = Random(seed), SETTINGS[seed % len(SETTINGS)]
    start_g, g_h = random.uniform(6, 16), random.uniform(5, 25)
    bench, statuses = Bench(start_g, random.choice([None, WITH_PRESSURE]), **settings), []

    def true_g(time_s):
        return start_g + g_h * time_s / 3600

    usual = {"filter_temp_c": wobble(300), "exhaust_flow_kg_h": wobble(200), "fuel_rate_l_h": wobble(9)}
    usual["filter_dp_kpa"] = lambda time_s: true_dp_kpa(true_g(time_s))
    if "mode" in settings:
        usual["ecu_soot_pct"] = lambda time_s: round(5 * true_g(time_s))
    upsets = [
        {"engine": Engine.STOPPED},
        {"engine": Engine.SILENT, "blind": True},
        {"filter_temp_c": wobble(800)},
        {"filter_dp_kpa": wobble(27)},
        {"regen_active": 1, "filter_temp_c": wobble(600)},
        {"regen_pending": 1, "regen_inhibited": 1},
    ]
    for _ in range(8):
        for seconds, upset in ((450, {}), (random.choice([9, 60]), random.choice(upsets))):
            bench.run(seconds, g_h, step_s=3, until=lambda t: statuses.append(t.status()), **usual | upset)
    return statuses, bench.events


@pytest.mark.parametrize("seed", range(10))
def test_skipping_settled_decisions_changes_no_status_and_no_event(monkeypatch, seed):
    statuses, events = course(seed)
    for supervisor in (Control, Monitor):
        monkeypatch.setattr(supervisor, "_carries_on", lambda *_: False)
    assert (statuses, events) == course(seed)
    assert len({status.reason for status in statuses}) > 1
