"""A replay runs the models over minutes at a time. It must give what the daemon gives second by second."""

from dataclasses import asdict
from random import Random

import pytest

from tests.support.engines import fragile_model, linear_model, sensor_in
from tests.support.requirements import ROOT

HEAT = [{"name": "heat", "path": "heat.onnx", "stands_in_for": "filter_temp_c"}]


def rows(random):
    """Jitter, empty cells, silences, stops, wild speeds, and torques that make a fragile model fail."""
    time_s = 0.0
    for _ in range(12):
        step_s, jitter = random.choice([0.25, 1, 1, 3]), random.choice([0, 0.3])
        speed_rpm, torque_nm = random.choice([0, 900, 1500, 1500, 4700]), random.choice([105, 180, 180])
        empty = random.choice([None, None, None, "torque_nm", "exhaust_flow_kg_h"])
        for _ in range(random.randrange(5, 30)):
            time_s += step_s * random.uniform(1 - jitter, 1 + jitter)
            values = {"speed_rpm": speed_rpm * random.gauss(1, 0.02), "torque_nm": random.gauss(torque_nm, 5)}
            values["exhaust_flow_kg_h"] = random.uniform(100, 300)
            yield time_s, {name: value for name, value in values.items() if name != empty}
        time_s += random.choice([0, 0, 0, 40])


def course(folder, seed, batch_s):
    model = {"path": ROOT / "models/demo_engine.onnx" if seed % 2 else "soot.onnx"}
    sensor = sensor_in(folder, 0.1, model=model, filter={"limit_g": 0.4}, sensors=HEAT * (seed % 3 == 0))
    facts, numbers = [], []

    def note(interval):
        status, events = sensor.filter.status(), [event.type for event in sensor.take_events()]
        facts.append((status.level, status.request, status.faults, status.quality, events))
        fields = asdict(interval)
        numbers.extend([status.soot_g, fields.pop("soot_g"), fields.pop("unobserved_s")])
        numbers.extend([*(each or 0.0 for each in fields.pop("outputs")), *fields.pop("signals").values()])
        facts.append(fields)

    sensor.on_interval, sensor.batch_s = note, batch_s
    for time_s, values in rows(Random(seed)):
        sensor.observe(time_s, values)
    sensor.finish(sensor.time_s + 1)
    soot = sensor.soot
    return [*facts, soot.samples, soot.failures, soot.extrapolated], [*numbers, soot.mean]


@pytest.mark.parametrize("seed", range(6))
def test_running_the_models_in_batches_changes_no_interval_and_no_status(tmp_path, seed):
    fragile_model(tmp_path / "soot.onnx")
    linear_model(tmp_path / "heat.onnx", constant=150, per_nm=1, unit="degC")
    facts, numbers = course(tmp_path, seed, 0.0)
    batched_facts, batched_numbers = course(tmp_path, seed, 20.0 + 40 * seed)
    assert batched_facts == facts
    assert batched_numbers == pytest.approx(numbers, rel=1e-5, abs=1e-9)
    assert len(facts) > 200
