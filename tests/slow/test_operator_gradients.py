"""The gradients of torch.nn's layers and the common tensor methods, against PyTorch's."""

import functools
import pickle

import numpy as np
import pytest
import twite

from exported import CACHE, index_of

FOLDER = CACHE / "operator_gradients"
TOLERANCE = 1e-4
HALF_TOLERANCE = 2**-8  # Both sides round to float16 at several steps.

# The cases that are left out, by a part of their titles.
DIFFERENT = [
    "ldexp(n)",  # PyTorch takes the power of 2 in integers, and so gets 0 below an exponent of 0.
    "embedding_dense_backward",  # PyTorch's own derivative of it ignores scale_grad_by_freq.
    "native_layer_norm(",  # PyTorch passes no gradient through the mean and the deviation.
]
# Which of equal elements gets the gradient is not specified, or not by the file.
DIFFERENT_IN_TIES = [".topk(", ".kthvalue(", "x.median()", ".fmax(", ".index_reduce("]
DIFFERENT_IN_CORE_TIES = [
    *["multi_margin_loss", "multilabel_margin_loss", "xlog1py"],
    *["hardswish(x * 3)", "hardsigmoid(x * 3)"],
]
DIFFERENT_IN_CORE = [
    "(x * m[..., :1]).std(2)",  # Decomposed, a root of zero, whose gradient the trainer refuses.
    "x.detach()",  # These two are lost when a program is decomposed.
    "x).detach()",
]
DIFFERENT_IN_ONNX = [
    *DIFFERENT_IN_CORE,
    *["(x * m[..., :1]).norm(3, 2)", "cdist(x, x)"],
    # The exporter writes an invalid file, or another function.
    *["x.sum().sum(0)", "x.sum().cumsum(0)", "x.sum().sort()", "x[:, m[0]]", "cross_entropy(x, p)"],
    *["index_put((i[:2],)", "index_put((i, i)", "softplus(x, 2, 1)", "roll((1, -7)"],
    *["cdist(x, y, 1)", "divisor_override", "logsigmoid(x * 200)", "with_logits(x * 200"],
    # ONNX cannot say what becomes of a gradient.
    "padding_idx",
    # The trainer refuses a loop over bags of any size, and running statistics that are computed.
    *["EmbeddingBag(", "embedding_bag(", "track_running_stats=False", "None, None, training=True"],
]


@functools.cache
def notes_of(family):
    return pickle.loads((FOLDER / f"{family}.gradients").read_bytes())


def by_case(notes, draw):
    """By case and then by parameter, its value and its gradient."""
    cases = {}
    for name, pair in notes["draws"][draw].items():
        cases.setdefault(name.split("_")[0], {})[name] = pair
    return cases


def comparable_cases(notes, draw, left_out):
    """All is finite in these, and a parameter without a gradient has the file's own value."""
    saved = notes["draws"]["plain"]

    def is_fit(name, value, gradient):
        settable = gradient.any() or np.array_equal(value, saved[name][0])
        return settable and np.isfinite(value).all() and np.isfinite(gradient).all()

    return {
        case: parameters
        for case, parameters in by_case(notes, draw).items()
        if all(is_fit(name, *pair) for name, pair in parameters.items())
        and not any(part in notes["titles"][case] for part in left_out)
    }


def errors_of(model, notes, cases):
    """By title, the largest error as a share of the case's largest gradient."""
    values = {
        name: pair[0] for case in cases.values() for name, pair in case.items() if pair[1].any()
    }
    inputs = notes["inputs"] | {"zero": np.float32(0)}
    with twite.Trainer(model, "output", trainable=values) as trainer:
        trainer.set_weights(values)
        found = trainer.gradients({spec.name: inputs[spec.name] for spec in model.inputs})
    errors = {}
    for case, parameters in cases.items():
        largest = max(np.abs(gradient).max() for _, gradient in parameters.values())
        error = max(np.abs(found.get(name, 0) - pair[1]).max() for name, pair in parameters.items())
        errors[notes["titles"][case]] = error / largest
    return errors


def assert_small(errors):
    exact = {key: error for key, error in errors.items() if ".half()" not in key[0]}
    print(f"{len(errors)} compared; the worst in float32 is {max(exact.values(), default=0):.1e}")
    assert not {
        key: error
        for key, error in errors.items()
        if not error <= (TOLERANCE if key in exact else HALF_TOLERANCE)
    }


@pytest.mark.parametrize("variant", ["default-cpu", "default-reference", "core-cpu"])
@pytest.mark.parametrize("family", index_of("operator_gradients"))
def test_each_case_of_a_program_has_pytorchs_gradients(family, variant):
    dialect, backend = variant.split("-")
    notes = notes_of(family)
    model = twite.load(FOLDER / f"{family}.{dialect}.pt2", backend=backend, threads=1)
    errors = {}
    for draw in notes["draws"]:
        left_out = DIFFERENT + (DIFFERENT_IN_TIES if draw == "rounded" else [])
        if dialect == "core":
            left_out += DIFFERENT_IN_CORE + (DIFFERENT_IN_CORE_TIES if draw == "rounded" else [])
        found = errors_of(model, notes, comparable_cases(notes, draw, left_out))
        errors |= {(title, draw): error for title, error in found.items()}
    assert_small(errors)


@pytest.mark.parametrize(
    "family", [family for family in index_of("operator_gradients") if notes_of(family)["in_onnx"]]
)
def test_each_case_in_onnx_has_pytorchs_gradients(family):
    """Away from kinks and ties, since the file does not record PyTorch's choice at those."""
    notes = notes_of(family)
    errors = {}
    for case, parameters in comparable_cases(notes, "small", DIFFERENT + DIFFERENT_IN_ONNX).items():
        if case in notes["in_onnx"]:
            model = twite.load(FOLDER / f"{family}.{case}.onnx", threads=1)
            found = errors_of(model, notes, {case: parameters})
            errors |= {(title, "small"): error for title, error in found.items()}
    assert errors
    assert_small(errors)
