"""Each loss and its gradient against NumPy, and the targets that each takes."""

import numpy as np
import pytest
import twite

from builders import make_model, node, value
from oracle import noise
from snippets import parse
from trainees import (
    LABELS,
    VALUES,
    WEIGHTS,
    X,
    assert_close,
    bits,
    cross_entropy,
    gradients_of,
    load,
    log_softmax,
    logits_of,
    perceptron,
    perceptron_file,
    slopes,
)

SHARES = np.exp(log_softmax(VALUES))
FLAGS = VALUES > 0
PADDED = np.where(np.arange(12) % 3 == 0, -100, LABELS)


def against(shares):
    return lambda z: -(log_softmax(z) * shares).sum(-1).mean()


def binary(z):
    return (np.logaddexp(0, z) - FLAGS * z).mean()


def huber(delta):
    def loss(z):
        error = abs(z - VALUES)
        return np.where(error < delta, error**2 / 2, delta * (error - delta / 2)).mean()

    return loss


# The model's last operator, the trainer's options, the targets, and the loss from the logits.
LOSSES = {
    "labels": ("Identity", {}, LABELS, cross_entropy),
    "probabilities": ("Identity", {}, SHARES, against(SHARES)),
    "before a softmax": ("Softmax", {}, LABELS, cross_entropy),
    "before a log-softmax": ("LogSoftmax", {}, LABELS, cross_entropy),
    "smoothed labels": (
        "Identity",
        {"label_smoothing": 0.3},
        LABELS,
        against(0.7 * np.eye(3)[LABELS] + 0.1),
    ),
    "smoothed probabilities": (
        "Identity",
        {"label_smoothing": 0.3},
        SHARES,
        against(0.7 * SHARES + 0.1),
    ),
    "ignored": (
        "Identity",
        {"ignored_label": -100},
        PADDED,
        lambda z: cross_entropy(z[PADDED >= 0], PADDED[PADDED >= 0]),
    ),
    "binary": ("Identity", {"loss": "binary_cross_entropy"}, FLAGS, binary),
    "before a sigmoid": ("Sigmoid", {"loss": "binary_cross_entropy"}, FLAGS, binary),
    "mse": ("Identity", {"loss": "mse"}, VALUES, lambda z: ((z - VALUES) ** 2).mean()),
    "mse after a softmax": (
        "Softmax",
        {"loss": "mse"},
        VALUES,
        lambda z: ((np.exp(log_softmax(z)) - VALUES) ** 2).mean(),
    ),
    "huber": ("Identity", {"loss": "huber"}, VALUES, huber(1)),
    "huber's delta": ("Identity", {"loss": "huber", "huber_delta": 0.4}, VALUES, huber(0.4)),
    "output": ("Softplus", {"loss": "output"}, None, lambda z: np.logaddexp(0, z).mean()),
}


@pytest.mark.parametrize("batch", ["batch", 1, 4])
@pytest.mark.parametrize("case", LOSSES)
def test_a_loss_and_its_gradient_whatever_batch_was_exported(case, batch):
    last, options, targets, loss = LOSSES[case]
    trainer = twite.Trainer(perceptron(last=last, batch=batch), optimizer=twite.SGD(0.5), **options)
    expected = slopes(lambda weights: loss(logits_of(weights)))
    assert_close(trainer.gradients({"x": X}, targets), expected)
    before = pytest.approx(loss(logits_of(WEIGHTS)), 1e-5)
    assert trainer.evaluate(X, targets, batch_size=8).loss == before
    assert trainer.step({"x": X}, targets) == before
    assert_close(trainer.weights(), {n: w - 0.5 * expected[n] for n, w in WEIGHTS.items()})
    assert trainer.steps == 1


def test_a_batch_must_be_a_multiple_of_the_one_that_was_exported():
    with pytest.raises(twite.InvalidInputError, match="multiple"):
        twite.Trainer(perceptron(batch=5)).step(X, LABELS)


SAME_LABELS = {
    "list": LABELS.tolist(),
    "uint8": LABELS.astype(np.uint8),
    "int32": LABELS.astype(np.int32),
    "float64": LABELS.astype(np.float64),
    "float16": LABELS.astype(np.float16),
    "big-endian": LABELS.astype(">i8"),
    "strided": np.repeat(LABELS, 2)[::2],
    "unaligned": np.frombuffer(b"." + LABELS.tobytes(), LABELS.dtype, offset=1),
    "column": LABELS[:, None],
    "named": {"anything": LABELS},
}


@pytest.mark.parametrize("form", SAME_LABELS)
def test_labels_come_in_any_form(form):
    trainer = twite.Trainer(perceptron())
    assert_close(trainer.gradients(X, SAME_LABELS[form]), gradients_of(WEIGHTS))


@pytest.mark.parametrize(
    "inputs",
    [{"a": {"b": X}}, {"a.b": X}, X, X.tolist(), np.asfortranarray(X), {"a.b": X.astype(">f4")}],
)
def test_inputs_come_as_for_a_run(inputs):
    trainer = twite.Trainer(perceptron(name="a.b"))
    assert_close(trainer.gradients(inputs, LABELS), gradients_of(WEIGHTS))


def test_a_single_output_takes_targets_without_its_axis():
    trainer = twite.Trainer(twite.Network([4]).dense(1).build(), "mse")
    expected = ((trainer.snapshot().run(X)["output"][:, 0] - VALUES[:, 0]) ** 2).mean()
    assert trainer.step(X, VALUES[:, 0]) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("shape", "axis", "options"),
    [
        ((2, 3, 5), 2, {}),
        ((2, 3, 5), 1, {}),
        ((2, 3, 3), 2, {}),
        ((2, 3, 3), 1, {"class_axis": 1}),
        ((2, 3, 3), 1, {"class_axis": -2}),
        ((2, 3, 3, 3), 1, {}),
        ((2, 3, 3, 3), 3, {"class_axis": -1}),
    ],
)
def test_the_axis_of_the_classes(shape, axis, options):
    x, weights = noise(shape), {"w": noise(shape[1:], 1)}
    ends = ([value(name, ["batch", *shape[1:]])] for name in "xy")
    model = load(make_model([node("Mul", ["x", "w"], ["y"])], *ends, weights))
    labels = noise(shape, 2).argmax(axis)

    def loss(weights):
        logs = log_softmax(x * weights["w"], axis)
        return -np.take_along_axis(logs, np.expand_dims(labels, axis), axis).mean()

    trainer = twite.Trainer(model, **options)
    assert_close(trainer.gradients(x, labels), slopes(loss, weights))
    right = ((x * weights["w"]).argmax(axis) == labels).mean()
    assert trainer.evaluate(x, labels).accuracy == pytest.approx(right)


def test_another_output_and_the_weights_that_it_depends_on():
    file = perceptron_file()
    file.graph.output.append(value("hidden", ["batch", 5]))
    trainer = twite.Trainer(load(file), "output", output="hidden")
    body = {name: WEIGHTS[name] for name in ("body.weight", "body.bias")}
    assert [(s.name, s.shape) for s in trainer.trainable] == [(n, w.shape) for n, w in body.items()]
    expected = slopes(lambda w: np.tanh(X @ w["body.weight"] + w["body.bias"]).mean(), body)
    assert_close(trainer.gradients(X), expected)
    with pytest.raises(twite.InvalidArgumentError, match=r"(?s)absent.*hidden"):
        twite.Trainer(load(file), output="absent")


def test_a_batch_of_only_ignored_labels_teaches_nothing():
    trainer = twite.Trainer(perceptron(), optimizer=twite.SGD(1), ignored_label=7)
    before = bits(trainer)
    assert trainer.step(X, np.full(12, 7)) == 0
    assert bits(trainer) == before


def spoilt(array, number):
    array = array.astype(np.result_type(array, number))
    array.flat[7] = number
    return array


BAD_BATCHES = {
    "label too large": ("cross_entropy", X, spoilt(LABELS, 3), r"(?s)label.*\b3\b"),
    "negative label": ("cross_entropy", X, spoilt(LABELS, -1), r"(?s)label.*-1"),
    "huge label": ("cross_entropy", X, spoilt(LABELS, 2**32), r"(?s)label.*4294967296"),
    "broken label": ("cross_entropy", X, spoilt(LABELS, 1.5), r"1\.5"),
    "too few labels": ("cross_entropy", X, LABELS[:11], r"\b11\b"),
    "words": ("cross_entropy", X, ["cat"] * 12, "targets: expected numbers"),
    "ragged": ("mse", X, [[1], [1, 2]], "targets: cannot make an array"),
    "no broadcasting": ("mse", X, VALUES[:, :1], r"\[12, 1\]"),
    "transposed": ("mse", X, VALUES.T, r"\[3, 12\]"),
    "no probability": ("binary_cross_entropy", X, spoilt(FLAGS, 2), r"\b2\b"),
    "no targets": ("mse", X, None, "targets"),
    "two targets": ("mse", X, {"a": VALUES, "b": VALUES}, "targets"),
    "needless targets": ("output", X, VALUES, "targets"),
    "no examples": ("mse", X[:0], VALUES[:0], "empty|no examples"),
    "float64 inputs": ("mse", X.astype(np.float64), VALUES, "float64"),
    "misspelt input": ("mse", {"X": X}, VALUES, 'did you mean "x"'),
    "unknown None": ("mse", {"x": X, "mask": None}, VALUES, 'unknown input "mask"'),
    "no inputs": ("mse", None, VALUES, 'missing input "x"'),
}


@pytest.mark.parametrize("call", ["step", "gradients", "fit", "evaluate"])
@pytest.mark.parametrize("case", BAD_BATCHES)
def test_a_bad_batch_is_named_and_changes_nothing(case, call):
    loss, inputs, targets, words = BAD_BATCHES[case]
    trainer = twite.Trainer(perceptron(), loss)
    before = bits(trainer)
    with pytest.raises((twite.InvalidInputError, twite.InvalidArgumentError), match=words):
        getattr(trainer, call)(inputs, targets)
    assert (bits(trainer), trainer.steps) == (before, 0)


def test_a_gradient_that_is_not_finite_under_a_finite_loss():
    text = "(float[n, 2] x) => (float[n, 2] y) { p = Mul(x, w) y = Sqrt(p) }"
    trainer = twite.Trainer(load(parse(text, w=np.float32([1, 0]))), "output", clip_value=1)
    with pytest.raises(twite.NotFiniteError, match="gradient"):
        trainer.step(np.ones((3, 2), np.float32))
    assert trainer.weights()["w"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "ending", ["y = Gather<axis = 1>(all, one)", "y = Slice(all, ones, twos, ones)"]
)
def test_a_sigmoid_is_seen_through_idle_dropout_and_a_choice_of_its_results(ending):
    text = f"""(float[batch, 4] x) => (float[] y) {{
        logits = MatMul(x, w) shares = Sigmoid(logits) all = Dropout(shares) {ending} }}"""
    w, truths = noise((4, 3)), LABELS == 0
    model = parse(text, w=w, one=np.int64(1), ones=np.int64([1]), twos=np.int64([2]))
    logits = X.astype(np.float64) @ w[:, 1]
    expected = (np.logaddexp(0, logits) - logits * truths).mean()
    trainer = twite.Trainer(load(model), "binary_cross_entropy")
    assert trainer.step(X, truths) == pytest.approx(expected, 1e-5)


def test_probabilities_are_never_taken_for_logits():
    loss = twite.Trainer(perceptron(last="Sigmoid")).step(X, LABELS)
    assert loss == pytest.approx(cross_entropy(logits_of(WEIGHTS)), 1e-5)
    with pytest.raises(twite.InvalidArgumentError, match="ends in a softmax; use the loss cross_e"):
        twite.Trainer(perceptron(last="Softmax"), "binary_cross_entropy").step(X, VALUES > 0)


def half_model():
    text = "(float16[batch, 4] x) => (float16[batch, 3] y) { y = MatMul(x, w) }"
    return load(parse(text, w=np.zeros((4, 3), np.float16)))


@pytest.mark.parametrize("scale", [1e-9, 1e7])
def test_a_gradient_may_lie_outside_the_range_of_a_float16_model(scale):
    x, targets = X.astype(np.float16), VALUES.astype(np.float64) * scale
    found = twite.Trainer(half_model(), "mse").gradients(x, targets)["w"]
    assert_close({"w": found / np.float32(scale)}, {"w": -2 * x.T @ targets / scale / targets.size})


def test_a_weight_that_outgrows_float16_is_not_handed_out(tmp_path):
    trainer = twite.Trainer(half_model(), "mse")
    trainer.set_weights({"w": np.full((4, 3), 1e5, np.float32)})
    for hand_out in (trainer.snapshot, lambda: trainer.export(tmp_path / "half.onnx")):
        with pytest.raises(twite.NotFiniteError, match=r'"w" has outgrown .* float16'):
            hand_out()


def test_the_other_outputs_are_named_when_the_first_depends_on_no_weight():
    text = """(float[batch, 4] x) => (float[batch, 4] echo, float[batch, 3] y) {
        echo = Neg(x) y = MatMul(x, w) }"""
    with pytest.raises(twite.InvalidArgumentError, match=r"depends on no weight.*any of: echo, y"):
        twite.Trainer(load(parse(text, w=noise((4, 3)))))
