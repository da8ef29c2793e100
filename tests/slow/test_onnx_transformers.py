"""Published transformers with their real weights, as ONNX files."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import twite
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.transformers import optimizer

from exported import CACHE
from oracle import assert_outputs_match, load_oracle

MINILM = CACHE / "hub/minilm.onnx"


def sentences(lengths):
    """Any words between the start and the end token, padded to the longest."""
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    ids = np.random.default_rng(len(lengths)).integers(1000, 30_000, mask.shape)
    ids[:, 0] = 101
    ids[range(len(lengths)), np.array(lengths) - 1] = 102
    return {
        "input_ids": ids * mask,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def assert_embeds_as(path, oracle):
    model = twite.load(path, threads=2)
    for lengths in [(1,), (16,), (40, 7, 23), (512,)]:
        inputs = sentences(lengths)
        actual = model.run({name: x.astype(model.inputs[0].dtype) for name, x in inputs.items()})
        assert_outputs_match(actual, oracle(inputs))


def test_minilm():
    assert_embeds_as(MINILM, load_oracle(MINILM))


def optimize_as_at_load(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(MINILM, options, providers=["CPUExecutionProvider"])


def optimize_as_transformer(path):
    model = optimizer.optimize_model(str(MINILM), "bert", 12, 384, opt_level=0)
    model.save_model_to_file(str(path))


@pytest.mark.parametrize(
    ("optimize", "fusions"),
    [
        (optimize_as_at_load, {"BiasGelu", "FusedMatMul"}),
        (
            optimize_as_transformer,
            {"Attention", "BiasGelu", "EmbedLayerNormalization", "SkipLayerNormalization"},
        ),
    ],
)
def test_minilm_after_onnx_runtime_has_fused_it(tmp_path, optimize, fusions):
    path = tmp_path / "fused.onnx"
    optimize(path)
    nodes = onnx.load(path).graph.node
    assert {node.op_type for node in nodes if node.domain == "com.microsoft"} >= fusions
    assert_embeds_as(path, load_oracle(MINILM))


def test_minilm_with_dynamic_quantization():
    """One rounding that goes the other way spreads, so the measure is ONNX Runtime's own spread:
    how far its fused kernels are from its plain ones, and that at least what a float may be off.
    """
    path = CACHE / "hub/minilm_quantized.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    model, fused = twite.load(path, threads=2), load_oracle(path)
    distances = []
    for lengths in [(3,), (16,), (40, 7, 23), (128,)]:
        inputs = sentences(lengths)
        (expected,) = plain.run(None, inputs)
        results = (run(inputs)["last_hidden_state"] for run in (model.run, fused))
        distances.append([abs(y - expected).ravel() / abs(expected).max() for y in results])
    ours, theirs = np.concatenate(distances, axis=1)
    assert ours.mean() <= 3 * theirs.mean() + 1e-4
    assert np.median(ours) <= 3 * np.median(theirs) + 1e-4


def test_minilm_with_the_weights_of_bitsandbytes(tmp_path):
    tool = MatMulBnb4Quantizer(onnx.load(MINILM), MatMulBnb4Quantizer.NF4, 64)
    tool.process()
    path = tmp_path / "quantized.onnx"
    tool.model.save_model_to_file(str(path))
    assert path.stat().st_size < 0.7 * MINILM.stat().st_size
    assert_embeds_as(path, load_oracle(path))


def test_distilgpt2_gives_the_greedy_tokens_of_pytorch():
    path = CACHE / "models/distilgpt2.onnx"
    if not path.exists():
        pytest.fail(f"{path} is missing: `make slow` exports it", pytrace=False)
    expected = json.loads(path.with_suffix(".json").read_text())
    model = twite.load(path, threads=2)
    names = [spec.name for spec in model.inputs if spec.name.startswith("past_key_values.")]
    past = dict.fromkeys(names, np.zeros((1, 12, 0, 64), np.float32))
    tokens, cached = list(expected["prompt"]), 0
    for _ in range(50):
        inputs = {
            "input_ids": np.array([tokens[cached:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(cached, len(tokens))[None],
        }
        outputs = model.run(inputs | past)
        past = {name: outputs[name.replace("past_key_values", "present")] for name in names}
        cached = len(tokens)
        tokens.append(int(outputs["logits"][0, -1].argmax()))
    assert tokens == expected["prompt"] + expected["tokens"]
