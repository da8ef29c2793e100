"""One member of each family of vision networks, at several opsets and with dynamic sizes."""

import twite

from exported import each_model
from oracle import assert_outputs_match, load_oracle, noise


@each_model("sweep")
def test_matches_onnx_runtime(path, shapes):
    model, oracle = twite.load(path, threads=2), load_oracle(path)
    for shape in shapes:
        inputs = {"input": noise(shape)}
        assert_outputs_match(model.run(inputs), oracle(inputs))
