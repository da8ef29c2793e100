"""A model of over 2 GB converts, with its weights in a second file."""

import numpy as np
import onnx
import twite

from oracle import load_oracle
from snippets import parse

ROWS, WIDTH = 2**19 + 1024, 1024


def test_weights_past_two_gigabytes(tmp_path):
    last = np.arange(WIDTH, dtype=np.float32)
    with (tmp_path / "table").open("wb") as file:
        file.seek((ROWS - 1) * WIDTH * 4)  # The rest is a hole, which reads as zeros.
        file.write(last.tobytes())
    model = parse("(int64[n] ids) => (y) { y = Gather(table, ids) }")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[ROWS, WIDTH])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    (tmp_path / "large.onnx").write_bytes(model.SerializeToString())

    out, data = tmp_path / "out.onnx", tmp_path / "out.onnx.data"
    try:
        twite.load(tmp_path / "large.onnx").export(out)
        assert data.stat().st_size == ROWS * WIDTH * 4 > 2**31
        onnx.checker.check_model(out, full_check=True)
        rows = load_oracle(out)({"ids": np.array([5, ROWS - 1])})["y"]
        np.testing.assert_array_equal(rows, [0 * last, last])
    finally:
        data.unlink(missing_ok=True)
