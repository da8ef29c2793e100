"""The six classifiers of the benchmark, whole on the test double of NNAPI."""

import twite

from exported import each_model
from nnapi_double import Double
from oracle import assert_outputs_match, load_oracle, noise


@each_model("models")
def test_runs_whole_and_matches_onnx_runtime(path, shapes):
    double = Double()
    double.offer(level=2)
    inputs = {"input": noise(tuple(shapes[0]))}
    with twite.load(path, backend="nnapi", strict=True, cache_folder="") as model:
        assert_outputs_match(model.run(inputs), load_oracle(path)(inputs))
    double.configure()
    assert double.log() == ["compile for npu", "compute on npu"]
