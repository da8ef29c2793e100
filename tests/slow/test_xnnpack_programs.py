"""Programs that ExecuTorch's own package lowered to XNNPACK, against PyTorch and its runtime."""

from collections import Counter

import numpy as np
import pytest
import twite

from exported import CACHE, index_of
from oracle import assert_outputs_match, distance
from test_pt2_programs import flat, recorded

FOLDER = CACHE / "xnnpack_programs"
PLAIN = CACHE / "executorch_programs"
NAMES = index_of(FOLDER.name)
QUANTIZED = [name for name in NAMES if name.startswith("int")]
LARGE = ["minilm", "mobilenet_v2"]


def load(name, folder=FOLDER, **options):
    return twite.load(folder / f"{name}.pte", threads=1, **options)


def steps_of(model):
    return Counter(step.op for step in model.placement.steps)


def test_the_exports_reach_the_kinds_of_node_that_the_exporter_writes():
    used = {use.name for name in NAMES for use in twite.inspect(FOLDER / f"{name}.pte").operators}
    listed = {name for name in twite.supported_operators("pte") if name.startswith("XNN")}
    assert listed - used == {"XNNArgMaxPooling2d", "XNNELU", "XNNScaledDotProductAttention"}


@pytest.mark.parametrize("name", [name for name in NAMES if name not in QUANTIZED + LARGE])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_small_program_matches_pytorch(name, backend):
    model, calls = load(name, backend=backend), recorded(FOLDER / name)
    tolerance = 1e-3 if name == "float16" else 1e-5
    for inputs, expected in calls if backend == "cpu" else calls[:6]:
        outputs = model.run(inputs)
        for key, want in flat(expected).items():
            np.testing.assert_allclose(
                outputs[key], want, 1e-5, tolerance, err_msg=key, strict=True
            )


@pytest.mark.parametrize("name", LARGE)
def test_large_program_matches_pytorch(name):
    model = load(name)
    for inputs, expected in recorded(FOLDER / name):
        assert_outputs_match(model.run(inputs), flat(expected))


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_program_is_as_near_to_both_as_they_are_to_each_other(name):
    model = load(name)
    calls = zip(recorded(FOLDER / name), recorded(FOLDER / name, "runtime"), strict=True)
    for (inputs, pytorch), executorch in calls:
        found = model.run(inputs)["output"]
        allowed = 2 * distance(executorch, pytorch) + 1e-5
        assert max(distance(found, pytorch), distance(found, executorch)) <= allowed


def test_int8_products_run_in_integers():
    for name in ("int8_by_tensor", "int8_dynamic", "int8_mobilenet_v2"):
        steps = load(name).placement.steps
        assert {step.precision for step in steps if step.op in ("conv", "matmul")} == {"int8"}


@pytest.mark.parametrize("name", ["transformer", *LARGE])
def test_lowering_costs_no_step(name):
    lowered = load(name) if name in LARGE else load(f"{name}_xnnpack", PLAIN)
    assert steps_of(lowered) - steps_of(load(name, PLAIN)) == Counter()


def gradients_of(path, known):
    """Twite's, and those that PyTorch gave for the program `known`."""
    expected = recorded(known, "gradients")
    trainer = twite.Trainer(load(path.name, path.parent))
    return trainer.gradients(recorded(path)[0][0], expected["labels"]), expected["gradients"]


def test_gradients_of_each_layer_are_pytorchs_in_the_layout_of_xnnpack():
    found, expected = gradients_of(FOLDER / "layers", FOLDER / "layers")
    expected["2.weight"] = expected["2.weight"].transpose(1, 2, 3, 0)
    by_group = expected["5.weight"].reshape(2, 4, 3, 3, 2)
    expected["5.weight"] = by_group.transpose(0, 2, 3, 4, 1).reshape(6, 3, 2, 4)
    for key in ("0.weight", "9.weight"):
        expected[key] = expected[key].transpose(0, 2, 3, 1)
    for got, (key, want) in zip(found.values(), expected.items(), strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-6, err_msg=key, strict=True)


def test_gradients_of_the_transformer_are_pytorchs_in_some_order():
    found, expected = (
        np.sort(np.concatenate([each.ravel() for each in gradients.values()]))
        for gradients in gradients_of(PLAIN / "transformer_xnnpack", PLAIN / "transformer")
    )
    np.testing.assert_allclose(found, expected, 1e-4, 1e-6, strict=True)
