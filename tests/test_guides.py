"""Each guide's own commands, from first to last, on its rehearsal engine."""

import re
import shutil

import pandas as pd
import pytest

from tests.support.guides import GUIDES, Reader
from tests.support.requirements import free_port


@pytest.fixture
def reader(cli, tmp_path, broker, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOOTSENSE_MQTT__PORT", str(broker.port))
    monkeypatch.setenv("SOOTSENSE_METRICS__PORT", str(free_port()))
    with Reader(cli, tmp_path, broker) as following:
        yield following


def test_the_retrofit_guide_ends_with_a_daemon_that_hears_the_plc_and_drives_its_heater(reader):
    said = reader.follow("retrofit.md")
    assert "genset-1" in said["watch"] and "the grams may be off by about" in said["status"]
    assert said.keys().isdisjoint({"record", "calibrate"}) and "28.4" in said["set-load"]
    reader.cli("set-load", 48, "-c", "sootsense.toml")  # and not an hour's wait for the soot
    status = reader.heard.wait_for("regeneration", regenerating=True)
    assert {"filter_temp_c", "filter_outlet_temp_c", "filter_dp_kpa"} <= set(status["signals_used"])


def test_the_genset_guide_ends_with_the_heater_on(reader):
    assert "power_kw" in reader.follow("genset.md")["probe"]
    reader.cli("set-load", 46, "-c", "sootsense.toml")  # and not a wait for the last grams
    assert reader.heard.wait_for("regeneration", regenerating=True)["request"]


def test_the_test_cell_guide_ends_with_a_model_that_gives_the_true_soot(reader, cli):
    shutil.copy(GUIDES / "cell.dbc", reader.folder)
    said = reader.follow("test-cell.md")
    assert float(re.search(r"Offset +([\d.]+)", said["record"])[1]) == pytest.approx(30, abs=0.5)
    assert reader.heard.wait_for("regeneration", calibrated=True)["soot_g"] == 0
    assert "torque_nm" in said["explore"] and "mass" in said["evaluate"]

    # A duty that neither the training nor the weighing saw.
    true_g = pd.read_csv("truth2.csv")["true_load_g"].iloc[-1]
    replayed = cli("replay", "run2.log", "-c", "sootsense.toml", "--initial-soot-g", 0, "--json")
    assert replayed["soot_g"] == pytest.approx(true_g, rel=0.1)


def test_the_fleet_guide_shows_the_regeneration_and_calibrates_against_the_ecu(reader):
    said = reader.follow("fleet.md")
    assert "completed" in said["replay"] and "truck-7" in said["watch"]
    assert "Did not fit the soot gain" not in said["calibrate"]
    assert (reader.folder / "truck-7.calibration.json").exists()
    assert not reader.heard.heard("regeneration", request=True)
