"""Whole models on the `vulkan` backend, with no fallback."""

import json

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType

from exported import CACHE, index_of
from oracle import assert_outputs_match, distance, noise
from test_int8_inception import SHARED
from test_onnx_transformers import MINILM, sentences
from test_published_models import photo
from test_tflite_models import MODELS, assert_within_spread
from tflite_writer import litert, run_twite

TOLERANCE = 1e-3
VISION = {name: shapes for name, shapes in index_of("models").items() if ".dynamo." in name}


def on_vulkan(path, **options):
    return twite.load(path, backend="vulkan", strict=True, **options)


def assert_whole_and_as_on_the_cpu(path, calls):
    model, cpu = on_vulkan(path), twite.load(path)
    for inputs in calls:
        assert_outputs_match(model.run(inputs), cpu.run(inputs), TOLERANCE)
        assert {step.backend for step in model.placement.steps} == {"vulkan"}


@pytest.mark.parametrize("name", VISION)
def test_vision_model_matches_the_cpu(name):
    assert_whole_and_as_on_the_cpu(CACHE / "models" / name, [noise(tuple(VISION[name][0]), 0)])


@pytest.mark.parametrize("name", ["yolo.torchscript.onnx", "vit_tiny.torchscript.onnx"])
def test_detector_and_encoder_match_the_cpu_at_each_size(name):
    calls = [noise(tuple(shape), 0) for shape in index_of("sweep")[name]]
    assert_whole_and_as_on_the_cpu(CACHE / "sweep" / name, calls)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("yunet_n_dynamic", [(320, 320), (96, 160)]), ("yunet_int8", [(640, 640)])],
)
def test_face_detector_matches_the_cpu(name, sizes):
    calls = [photo(SHARED, "face.jpg", *size) for size in sizes]
    assert_whole_and_as_on_the_cpu(SHARED / f"data/models/onnx/{name}.onnx", calls)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("mp_")])
def test_mediapipe_model_matches_the_cpu(name):
    path = SHARED / f"data/models/tflite/{name}.tflite"
    assert_whole_and_as_on_the_cpu(path, MODELS[name](SHARED, twite.load(path).inputs[0]))


def test_minilm_matches_the_cpu():
    assert_whole_and_as_on_the_cpu(MINILM, [sentences((16,)), sentences((40, 7, 23))])


def test_f16_halves_the_weights_and_stays_close():
    path, x = CACHE / "models/squeezenet1_1.dynamo.onnx", noise((1, 3, 224, 224), 0)
    full, half = on_vulkan(path), on_vulkan(path, precision="f16")
    (expected,), (got,) = full.run(x).values(), half.run(x).values()
    assert 0 < distance(got, expected) < 1e-2
    assert half.profile(x).weight_bytes < 0.55 * full.profile(x).weight_bytes


@pytest.mark.parametrize(
    "name",
    [
        "mlperf_resnet8_int8",
        "mobilenet_v1_0.25_128_uint8",
        "mobilenet_v2_1.0_224_int8",
        "ssd_mobilenet_v1_coco_uint8",
    ],
)
def test_quantized_model_agrees_with_litert(name):
    path = SHARED / f"data/models/tflite/{name}.tflite"
    model = on_vulkan(path)
    calls = [[array] for array in MODELS[name](SHARED, model.inputs[0])]
    runners = (
        lambda inputs: run_twite(model, inputs),
        litert(path.read_bytes(), OpResolverType.BUILTIN_REF),
        litert(path.read_bytes(), OpResolverType.AUTO),
    )
    results = [map(np.stack, zip(*map(run, calls), strict=True)) for run in runners]
    for got, reference, default in zip(*results, strict=True):
        assert_within_spread(got, reference, default)


def test_a_decoder_keeps_its_weights_in_four_bits(tmp_path):
    source, path = CACHE / "models/distilgpt2.onnx", tmp_path / "int4.onnx"
    twite.quantize(source, path, mode="int4")
    model, cpu = on_vulkan(path), twite.load(path)
    tokens = json.loads(source.with_suffix(".json").read_text())["prompt"]
    names = [spec.name for spec in cpu.inputs if spec.name.startswith("past_key_values.")]
    past = dict.fromkeys(names, np.zeros((1, 12, 0, 64), np.float32))
    for cached, end in [(0, 3), (3, 4)]:
        inputs = past | {
            "input_ids": np.array([tokens[cached:end]]),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(cached, end)[None],
        }
        expected = cpu.run(inputs)
        assert_outputs_match(model.run(inputs), expected, TOLERANCE)
        past = {name: expected[name.replace("past_key_values", "present")] for name in names}
    assert model.placement.weight_bytes < 1.02 * cpu.placement.weight_bytes
