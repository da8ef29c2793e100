"""distilgpt2 with 4-bit weights, as standard ONNX and as ONNX Runtime's MatMulNBits."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import twite

from exported import CACHE
from oracle import assert_outputs_match

FLOAT = CACHE / "models/distilgpt2.onnx"
PRODUCTS = 6 * 4 + 1
VOCABULARY, POSITIONS, WIDTH = 50_257, 1024, 768
PRODUCT_WEIGHTS = (6 * 12 * WIDTH + VOCABULARY) * WIDTH


def exact_session(path, saved_as=None):
    """By default ONNX Runtime rounds the activations of these products to 8 bits."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    if saved_as:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(saved_as)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    if not FLOAT.exists():
        pytest.fail(f"{FLOAT} is missing: `make slow` exports it", pytrace=False)
    folder = tmp_path_factory.mktemp("int4")
    paths = {form: folder / f"{form}.onnx" for form in ("standard", "fused")}
    twite.quantize(FLOAT, paths["standard"], mode="int4")
    exact_session(paths["standard"], saved_as=paths["fused"])
    kinds = [node.op_type for node in onnx.load(paths["fused"]).graph.node]
    assert kinds.count("MatMulNBits") == PRODUCTS
    return paths


@pytest.mark.parametrize("form", ["standard", "fused"])
def test_it_decodes_as_onnx_runtime_does_and_stays_narrow(files, form):
    model, oracle = twite.load(files[form], threads=2), exact_session(files[form])
    outputs = [output.name for output in oracle.get_outputs()]
    names = [spec.name for spec in model.inputs if spec.name.startswith("past_key_values.")]
    past = dict.fromkeys(names, np.zeros((1, 12, 0, 64), np.float32))
    tokens, cached = json.loads(FLOAT.with_suffix(".json").read_text())["prompt"], 0
    # Many rows, and then a few, and then one at a time.
    for end in [len(tokens) - 2, *range(len(tokens), len(tokens) + 10)]:
        inputs = past | {
            "input_ids": np.array([tokens[cached:end]]),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(cached, end)[None],
        }
        expected = dict(zip(outputs, oracle.run(outputs, inputs), strict=True))
        assert_outputs_match(model.run(inputs), expected)
        past = {name: expected[name.replace("past_key_values", "present")] for name in names}
        cached = end
        if end == len(tokens):
            tokens.append(int(expected["logits"][0, -1].argmax()))

    report = model.profile(inputs)
    assert sum("int4 weights" in step.kernel for step in report.steps) == PRODUCTS
    # A block of 32 weights has 16 bytes, and up to 6 for its scale and zero point. The tables of
    # embeddings have a byte for each element, and the biases and the like are under a megabyte.
    tables = (VOCABULARY + POSITIONS) * WIDTH
    assert report.weight_bytes < PRODUCT_WEIGHTS * 22 / 32 + tables + 1e6
