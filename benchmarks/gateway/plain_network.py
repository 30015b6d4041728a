"""Writes the baseline's network: delayed inputs and outputs, one layer of 16 tanh units, and one output.

The weights are random, since a step costs the same whatever they are. The estimate stays near 3 % opacity.
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.gateway.plain_model import INPUT_LAGS, OUTPUT_LAGS

UNITS = 16


def write_network(folder: Path) -> Path:
    random, width = np.random.default_rng(0), 2 * INPUT_LAGS + OUTPUT_LAGS
    weights = {
        "w1": random.normal(0, 1e-3, (width, UNITS)),
        "b1": random.normal(0, 0.1, UNITS),
        "w2": random.normal(0, 0.1, (UNITS, 1)),
        "b2": np.array([3.0]),
    }
    nodes = [
        helper.make_node("Gemm", ["x", "w1", "b1"], ["sum"]),
        helper.make_node("Tanh", ["sum"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "plain",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, width])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 1])],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path = folder / "plain.onnx"
    path.write_bytes(model.SerializeToString())
    return path
