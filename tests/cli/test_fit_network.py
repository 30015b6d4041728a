import numpy as np
import pytest

from sootsense.files.tables import write_table


@pytest.fixture
def fit_network(cli, tmp_path):
    hours = np.arange(500)
    columns = {"time_h": hours, "y": np.sin(hours / 4), "rate": np.cos(hours / 4)}
    write_table(tmp_path / "air.csv", columns)

    def fit_network(*options, status=0):
        files = (tmp_path / "air.csv", "--out", tmp_path / "net.onnx")
        return cli("fit-network", *files, "--output", "y", "--starts", 1, *options, status=status)

    return fit_network


def test_a_forecast_beats_the_present_value_and_evaluate_agrees(cli, fit_network, tmp_path):
    found = fit_network("--inputs", "y,rate", "--compare", "y", "--hidden", 3, "--horizon", "6h", "--json")
    assert (found["inputs"], found["horizon_s"], len(found["tried"])) == (["y", "rate"], 6 * 3600, 2)
    assert found["held_out"]["rmse"] < 0.01 < 0.5 < found["persistence"]["rmse"]
    assert cli("evaluate", tmp_path / "net.onnx", tmp_path / "air.csv", "--json")["rmse"] < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--horizon", "6"), "rows 3600 s apart"),
        (("--horizon", "soon"), "not a duration"),
        (("--hidden", "4,4,4"), "the most is 2"),
        (("--hidden", "200,200"), "Lower --hidden"),
        (("--compare", "wind"), "--inputs lacks"),
        (("--optimiser", "lm", "--momentum", 0.5), "takes no"),
    ],
)
def test_mistakes_are_named(fit_network, options, message):
    assert message in fit_network("--inputs", "rate", *options, status=2)
