"""Where the examples and the classes lie, in models that do not have them first and last."""

import numpy as np
import pytest
import twite

from oracle import noise
from pt2_writer import Program, archive
from snippets import parse
from trainees import assert_close, load, log_softmax, slopes

STEPS, COUNT = 5, 12
SEQUENCES = noise((STEPS, COUNT, 4), 1)
TAGS = noise((STEPS, COUNT, 3), 2).argmax(-1)
WEIGHTS = {"w": noise((4, 3), 3)}


def mean_loss(logits, labels, axis=-1):
    return -np.take_along_axis(log_softmax(logits, axis), np.expand_dims(labels, axis), axis).mean()


def assert_trains_on(model, inputs, labels, loss, **options):
    """In one step, and in batches. `loss` is over all examples, and a function of the weights."""
    trainer = twite.Trainer(model, optimizer=twite.SGD(0), **options)
    assert_close(trainer.gradients(inputs, labels), slopes(loss, WEIGHTS))
    expected = pytest.approx(loss(WEIGHTS), 1e-5)
    assert trainer.evaluate(inputs, labels, batch_size=3).loss == expected
    assert trainer.fit(inputs, labels, batch_size=3)[0].loss == expected
    return trainer


def tagger(steps, batch, axis=0):
    text = f"""(float[{steps}, {batch}, 4] x) => (float[{steps}, {batch}, 3] y) {{
        sums = CumSum(x, axis) y = MatMul(sums, w) }}"""
    return load(parse(text, **WEIGHTS, axis=np.int64(axis)))


def tagging_loss(weights):
    return mean_loss(SEQUENCES.astype(np.float64).cumsum(0) @ weights["w"], TAGS)


@pytest.mark.parametrize("steps", ["s0", STEPS])
@pytest.mark.parametrize("batch", ["s1", 1, 3])
def test_sequences_may_come_first(steps, batch, tmp_path):
    model = tagger(steps, batch)
    assert_trains_on(model, SEQUENCES, TAGS, tagging_loss).export(tmp_path / "tagger.onnx")
    assert twite.load(tmp_path / "tagger.onnx").inputs[0].shape == model.inputs[0].shape


def test_attention_in_pieces_tells_a_fixed_number_of_steps_from_the_batch():
    text = f"""(float[{STEPS}, 1, 4] x) => (float[{STEPS}, 1, 3] y) {{
        rows = Transpose<perm = [1, 0, 2]>(x) columns = Transpose<perm = [1, 2, 0]>(x)
        scores = MatMul(rows, columns) shares = Softmax(scores) seen = MatMul(shares, rows)
        back = Transpose<perm = [1, 0, 2]>(seen) y = MatMul(back, w) }}"""
    rows = SEQUENCES.swapaxes(0, 1).astype(np.float64)
    seen = np.exp(log_softmax(rows @ rows.swapaxes(1, 2))) @ rows
    model = load(parse(text, **WEIGHTS))
    assert_trains_on(model, SEQUENCES, TAGS, lambda w: mean_loss(seen @ w["w"], TAGS.T))


def test_examples_may_come_first_in_a_model_of_the_same_shapes():
    assert_trains_on(tagger("s0", "s1", axis=1), SEQUENCES.swapaxes(0, 1), TAGS.T, tagging_loss)


@pytest.mark.parametrize("batch", ["s1", 1])
def test_lengths_and_masks_beside_sequences(batch):
    text = f"""(float[s0, {batch}, 4] x, float[{batch}, 1] length, float[s0, s0] mask)
        => (float[{batch}, 3] y) {{
        rows = Transpose<perm = [1, 0, 2]>(x) seen = MatMul(mask, rows)
        sum = ReduceSum<keepdims = 0>(seen, one) mean = Div(sum, length) y = MatMul(mean, w) }}"""
    model = load(parse(text, **WEIGHTS, one=np.int64([1])))
    length, mask = np.arange(1, COUNT + 1, dtype="f")[:, None], np.tri(STEPS, dtype="f")
    means = (mask @ SEQUENCES.swapaxes(0, 1)).sum(1, np.float64) / length
    inputs = {"x": SEQUENCES, "length": length, "mask": mask}
    assert_trains_on(model, inputs, TAGS[0], lambda w: mean_loss(means @ w["w"], TAGS[0]))


def test_a_mask_serves_all_examples():
    text = """(float[s0, s1, 4] x, float[s1, s1] mask) => (float[s0, s1, 3] y) {
        seen = MatMul(mask, x) y = MatMul(seen, w) }"""
    inputs = {"x": SEQUENCES.swapaxes(0, 1), "mask": np.tri(STEPS, dtype="f")}
    assert_trains_on(load(parse(text, **WEIGHTS)), inputs, TAGS.T, tagging_loss)


def test_the_batch_axis_can_be_given():
    model = load(
        parse("(float[s0, 1, 4] x) => (float[s0, 1, 3] y) { y = MatMul(x, w) }", **WEIGHTS)
    )
    x = SEQUENCES.astype(np.float64)
    assert_trains_on(model, SEQUENCES, TAGS, lambda w: mean_loss(x @ w["w"], TAGS), batch_axis=1)
    with pytest.raises(twite.InvalidArgumentError, match=r'batch axis is 3.*"x" is float32'):
        twite.Trainer(model, batch_axis=3)
    with pytest.raises(twite.InvalidArgumentError, match="batch axis must be 0 or more"):
        twite.Trainer(model, batch_axis=-1)


@pytest.mark.parametrize("length", [3, 4, 5])
def test_a_length_is_never_taken_for_the_classes(length):
    text = "(float[batch, 3, length] x) => (float[batch, 4, length] y) { y = MatMul(w, x) }"
    x, labels = noise((6, 3, length)), noise((6, 4, length), 1).argmax(1)

    def loss(weights):
        return mean_loss(weights["w"] @ x.astype(np.float64), labels, 1)

    model = load(parse(text, **WEIGHTS))
    assert_trains_on(model, x, labels, loss)
    assert_trains_on(model, x, np.eye(4)[labels].swapaxes(1, 2), loss)


def test_no_last_batch_is_smaller_than_the_export_allows():
    program = Program(s0=(3, 64))
    program.weight("w", [1, 2, 3, 4], [4], role="parameter")
    program.input("x", ["s0", 4])
    members = program.members(program.call("mul.Tensor", ["s0", 4], self="x", other="w"))
    trainer = twite.Trainer(twite.load(archive(members)), optimizer=twite.SGD(0))
    x, labels, seen = SEQUENCES[0], TAGS[0], []
    expected = pytest.approx(mean_loss(x * np.arange(1.0, 5), labels), 1e-5)
    assert trainer.evaluate(x, labels, batch_size=5).loss == expected
    assert trainer.fit(x, labels, batch_size=5, callback=seen.append)[0].loss == expected
    assert [(now.batch, now.batches) for now in seen] == [(1, 2), (2, 2)]
