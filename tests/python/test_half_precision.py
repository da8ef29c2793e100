"""`precision` on the cpu backend: 16-bit products where the processor has them, or a fallback."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest
import twite

from builders import make_model, node, value
from oracle import distance, noise

WEIGHTS = {"w": noise((256, 96), 1) / 16, "head": noise((96, 32), 2) / 10}
SOURCE = make_model(
    [
        node("MatMul", ["x", "w"], ["h"]),
        node("Relu", ["h"], ["r"]),
        node("MatMul", ["r", "head"], ["y"]),
    ],
    [value("x", ["batch", 256])],
    [value("y", ["batch", 32])],
    WEIGHTS,
).SerializeToString()
X = noise((9, 256))
ROUNDING = {"f16": 2.0**-11, "bf16": 2.0**-8}


def present():
    """The 16-bit precisions that the system says this processor has, within Twite's tier."""
    if platform.system() != "Linux":
        pytest.skip("only Linux lists the processor's features in a file")
    flags = re.findall(r"\w+", Path("/proc/cpuinfo").read_text())
    if twite.isa() == "avx512vnni" and "avx512_bf16" in flags:
        return ["bf16"]
    return ["f16"] if twite.isa() in ("dotprod", "i8mm") and "asimdhp" in flags else []


@pytest.fixture
def half():
    return next(iter(present()), None) or pytest.skip("this processor has no 16-bit arithmetic")


def test_products_run_in_16_bits_with_half_the_memory(half):
    full, narrow = twite.load(SOURCE), twite.load(SOURCE, precision=half, strict=True)
    expected = np.maximum(X.astype(np.float64) @ WEIGHTS["w"], 0) @ WEIGHTS["head"]
    assert distance(full.run(X)["y"], expected) < 1e-6
    assert 1e-5 < distance(narrow.run(X)["y"], expected) < 8 * ROUNDING[half]
    assert [step.precision for step in narrow.placement.steps] == [half, half]
    assert narrow.placement.fallback is None
    assert narrow.placement.weight_bytes == pytest.approx(full.placement.weight_bytes / 2, 0.01)


def test_quantized_weights_that_are_held_as_floats_get_16_bits(half):
    bytes_ = np.random.default_rng(0).integers(-127, 128, (80, 64, 1, 1), np.int8)
    source = make_model(
        [node("DequantizeLinear", ["q", "scale"], ["w"]), node("Conv", ["x", "w"], ["y"])],
        [value("x", [1, 64, 5, 5])],
        [value("y", [1, 80, 5, 5])],
        {"q": bytes_, "scale": np.float32(0.01)},
    ).SerializeToString()
    model, x = twite.load(source, precision=half), noise((1, 64, 5, 5))
    expected = np.einsum("oi,nihw->nohw", 0.01 * bytes_[:, :, 0, 0], x)
    assert 1e-5 < distance(model.run(x)["y"], expected) < 8 * ROUNDING[half]
    (step,) = (each for each in model.placement.steps if each.op == "conv")
    assert step.precision.startswith(half)
    assert step.kernel.endswith("weights as 16-bit floats")


@pytest.mark.parametrize("precision", ROUNDING)
def test_a_precision_that_is_absent_is_a_fallback(precision):
    if precision in present():
        pytest.skip("this processor has it")
    reason = f"no {precision} arithmetic on this processor"
    model = twite.load(SOURCE, precision=precision)
    np.testing.assert_array_equal(model.run(X)["y"], twite.load(SOURCE).run(X)["y"])
    assert {step.precision for step in model.placement.steps} == {"f32"}
    assert reason in model.placement.fallback
    with pytest.raises(twite.UnsupportedError, match=f"{reason}.*turn strict off"):
        twite.load(SOURCE, precision=precision, strict=True)


def test_the_tool_warns_when_the_tier_is_capped(half, shell, tmp_path, monkeypatch):
    (tmp_path / "m.onnx").write_bytes(SOURCE)
    np.save(tmp_path / "x.npy", X)
    command = ["run", tmp_path / "m.onnx", "-i", tmp_path / "x.npy", "--precision", half]
    assert shell(*command).stderr == ""
    monkeypatch.setenv("TWITE_ISA", "sse2" if half == "bf16" else "neon")
    assert re.search(f"no {half} arithmetic .*, so f32 was used", shell(*command).stderr)


def test_training_stays_in_float32_with_its_frozen_layers(half):
    def gradient(precision):
        trainer = twite.Trainer(
            twite.load(SOURCE, precision=precision), loss="mse", trainable=["head"]
        )
        return trainer.gradients({"x": X}, noise((9, 32), 3))["head"]

    np.testing.assert_array_equal(gradient(half), gradient("f32"))


def test_the_reference_stays_in_float32(half):
    model = twite.load(SOURCE, backend="reference", precision=half)
    expected = twite.load(SOURCE, backend="reference").run(X)["y"]
    np.testing.assert_array_equal(model.run(X)["y"], expected)
