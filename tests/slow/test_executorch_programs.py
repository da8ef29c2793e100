"""Programs that scripts/zoo exported with ExecuTorch, against what PyTorch answered."""

import pickle

import numpy as np
import pytest
import twite

from exported import CACHE, index_of
from oracle import assert_outputs_match, distance
from test_pt2_programs import flat, recorded

FOLDER = CACHE / "executorch_programs"
LARGE = ("minilm", "mobilenet_v2", "mobilenet_v2_int8")


def load(name, **options):
    return twite.load(FOLDER / f"{name}.pte", threads=1, **options)


def calls_of(name):
    return recorded(FOLDER / name)


@pytest.mark.parametrize("name", [name for name in index_of(FOLDER.name) if name not in LARGE])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_small_program_matches_pytorch(name, backend):
    model = load(name, backend=backend)
    state = model.new_state() if name.startswith("buffers") else None
    calls = calls_of(name)
    for inputs, expected in calls if backend == "cpu" else calls[:6]:
        outputs = model.run(inputs, state=state)
        assert list(outputs) == list(flat(expected))
        for key, want in flat(expected).items():
            np.testing.assert_allclose(outputs[key], want, 1e-5, 1e-4, err_msg=key, strict=True)


@pytest.mark.parametrize("name", ["minilm", "mobilenet_v2"])
def test_large_program_matches_pytorch(name):
    model = load(name)
    for inputs, expected in calls_of(name):
        assert_outputs_match(model.run(inputs), flat(expected))


def test_the_int8_classifier_is_nearer_to_pytorchs_than_that_is_to_the_float_one():
    ((inputs, quantized),) = calls_of("mobilenet_v2_int8")
    ((same, exact),) = calls_of("mobilenet_v2")
    np.testing.assert_array_equal(inputs["arg0"], same["arg0"])
    found = load("mobilenet_v2_int8").run(inputs)["output"]
    assert distance(found, quantized) < distance(quantized, exact)


def test_the_int8_classifier_stays_in_integers():
    inner = load("mobilenet_v2_int8").placement.steps[1:-1]
    assert {step.precision for step in inner} == {"int8"}


@pytest.mark.parametrize(("name", "layers"), [("transformer", 2), ("minilm", 6)])
def test_attention_is_raised_for_all_sizes_at_once(name, layers):
    assert [step.op for step in load(name).placement.steps].count("attention") == layers


def test_the_axes_that_change_are_found():
    shapes = {spec.name: spec.shape for spec in load("transformer").inputs}
    steps, batch = shapes["arg0"]
    assert steps != batch
    assert (shapes["arg1.time"], shapes["arg1.len"]) == ((steps, batch), (batch,))
    assert load("external_weights").inputs[0].shape[:2] == ("arg0_0", 3)


@pytest.mark.parametrize("name", ["transformer", "external_weights"])
def test_gradients_are_pytorchs(name):
    expected = pickle.loads((FOLDER / f"{name}.gradients").read_bytes())
    found = twite.Trainer(load(name)).gradients(calls_of(name)[0][0], expected["labels"])
    if name == "external_weights":  # Only a data file keeps the names.
        assert list(found) == list(expected["gradients"])
    for got, (key, want) in zip(found.values(), expected["gradients"].items(), strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-6, err_msg=key, strict=True)
