"""twite quantize on published models with their real weights."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import twite
from PIL import Image

from exported import CACHE
from oracle import load_oracle
from quantizing import check_file, fused_operators
from test_onnx_transformers import MINILM, sentences

ROOT = Path(__file__).resolve().parents[2]
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def cached(name):
    if not (CACHE / name).exists():
        pytest.fail(f"{CACHE / name} is missing: `make slow` exports it", pytrace=False)
    return CACHE / name


def test_static_resnet18_keeps_each_top_class_among_its_first_three(tmp_path):
    source, path = cached("trained/resnet18.onnx"), tmp_path / "q.onnx"
    photos = Path(os.environ.get("TWITE_SHARED") or ROOT.parent / "shared") / "data/photos"
    tool = os.environ.get("TWITE_CLI") or ROOT / "build/release/bin/twite"
    options = ["--mode", "static", "--data", photos, "--normalize", "imagenet"]
    subprocess.run([tool, "quantize", source, "-o", path, *options], check=True)
    check_file(source, path)
    fused = fused_operators(path)
    assert (fused["QLinearConv"], fused["QLinearAdd"], fused["QuantizeLinear"]) == (20, 8, 1)

    files = sorted(photos.glob("*.*"))
    pixels = [
        Image.open(f).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR) for f in files
    ]
    inputs = {"input": ((np.float32(pixels) / 255 - MEAN) / DEVIATION).transpose(0, 3, 1, 2).copy()}
    best = load_oracle(source)(inputs)["logits"].argmax(1)
    assert best[files.index(photos / "parrot.jpg")] == 88  # ImageNet's macaw.
    for run in (twite.load(path).run, load_oracle(path)):
        three = np.argsort(-run(inputs)["logits"])[:, :3]
        assert [
            f.name for f, top, kept in zip(files, best, three, strict=True) if top not in kept
        ] == []


def test_dynamic_minilm_gives_nearly_the_same_embeddings(tmp_path):
    path = tmp_path / "q.onnx"
    twite.quantize(MINILM, path)
    check_file(MINILM, path)
    assert path.stat().st_size < MINILM.stat().st_size / 3.8
    fused = fused_operators(path)
    assert fused["DynamicQuantizeMatMul"] + fused["MatMulIntegerToFloat"] == 36

    def embed(run, inputs):
        (tokens,) = run(inputs).values()
        mean = (tokens * inputs["attention_mask"][..., None]).sum(1)
        return mean / np.linalg.norm(mean, axis=1, keepdims=True)

    inputs = sentences((40, 7, 23))
    expected = embed(load_oracle(MINILM), inputs)
    for run in (twite.load(path).run, load_oracle(path)):
        assert (embed(run, inputs) * expected).sum(1).min() > 0.98


def test_four_bit_distilgpt2_still_decodes(tmp_path):
    source, path = cached("models/distilgpt2.onnx"), tmp_path / "q.onnx"
    layers = twite.quantize(source, path, mode="int4")
    # The tokens' table, 24 layers and the head. The table of positions keeps 8 bits.
    assert sorted(each.weight_dtype for each in layers) == ["int8"] + ["uint4"] * 26
    assert fused_operators(path)["MatMulNBits"] == 25

    expected = json.loads(source.with_suffix(".json").read_text())
    tokens, first = np.array([expected["prompt"] + expected["tokens"]]), len(expected["prompt"])
    model = twite.load(path)
    state, agreed = model.new_state(), []
    for end in range(first, tokens.size):
        start = 0 if end == first else end - 1
        inputs = {
            "input_ids": tokens[:, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        agreed.append(model.run(inputs, state=state)["logits"][0, -1].argmax() == tokens[0, end])
    assert np.mean(agreed) > 0.7
