"""XNNPACK blobs as files: their weights, what is refused, and damage."""

import random
import struct

import numpy as np
import pytest
import twite

from oracle import noise
from xnnpack_writer import NO_VALUE, Blob

X, LABELS = noise((3, 4)), np.array([0, 2, 1])
W, SCALE, MASK = noise((4, 3), 1), noise(4, 2), noise((1, 4), 3)
ZEROS = np.zeros(3, np.float32)


def classifier(storage="named"):
    """Its two biases are equal, and so share their bytes, as in the exporter's files."""
    blob = Blob(storage)
    x = blob.node("Multiply", [blob.input(X.shape), blob.constant(SCALE)])
    x = blob.node("Add", [x, blob.constant(MASK)])
    turned = blob.node("StaticTranspose", [blob.constant(W)], 2, [1, 0])
    x = blob.node("FullyConnected", [x, turned, blob.constant(ZEROS)])
    operands = [x, blob.constant(2 * np.eye(3, dtype=np.float32)), blob.constant(ZEROS)]
    blob.node("FullyConnected", operands, to=blob.output((3, 3)))
    return blob


def load(blob, **options):
    return twite.load(blob.program([X], [X @ W], **options), threads=1)


@pytest.mark.parametrize("storage", ["named", "trailing", "inline"])
def test_weights_are_named_for_their_use_and_train(storage):
    trainer = twite.Trainer(load(classifier(storage)), loss="cross_entropy")
    gradients = trainer.gradients(X, LABELS)
    hidden = X * SCALE + MASK
    chances = np.exp(2 * hidden @ W)
    last = (chances / chances.sum(1, keepdims=True) - np.eye(3)[LABELS]) / 3
    expected = {
        "multiply_0.input_1": (2 * last @ W.T * X).sum(0),
        "fullyconnected_0.weight": hidden.T @ (2 * last),
        "fullyconnected_0.bias": 2 * last.sum(0),
        "fullyconnected_1.weight": last.T @ (hidden @ W),
        "fullyconnected_1.bias": last.sum(0),
    }
    assert list(gradients) == [f"delegate0.{name}" for name in expected]
    for got, want in zip(gradients.values(), expected.values(), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_what_is_not_implemented_is_refused_by_name_at_once():
    blob = Blob()
    x = blob.node("MaxPooling2d", [blob.input(X.shape)], *[1] * 10, flags=4)
    x = blob.node("Convert", [x], to=blob.value(X.shape, "qpint8"))
    blob.node(48, [x], to=blob.output((3, 3)))
    with pytest.raises(twite.UnsupportedError) as caught:
        load(blob)
    for part in ("XNNMaxPooling2d", "flags 4", "qpint8", "node kind 48"):
        assert part in str(caught.value)


def test_a_later_format_is_refused():
    content = classifier().program([X], [X @ W])
    with pytest.raises(twite.UnsupportedError, match="XN02"):
        twite.load(content.replace(b"XN01", b"XN02"))


def test_missing_named_data_is_named():
    blob = classifier()
    key, _ = blob.named.popitem()
    with pytest.raises(twite.Error, match=key):
        load(blob)


@pytest.mark.parametrize(
    ("operand", "message"),
    [
        (lambda blob: 77, "value 77, which does not exist"),
        (lambda blob: blob.value((3, 4)), "nothing gives value"),
        (lambda blob: blob.constant(noise((3, 5))), r"fullyconnected_0.*inner sizes differ"),
        (lambda blob: blob.value((3, 4), content=bytes(47)), "47 bytes"),
        (lambda blob: blob.constant(np.ones((3, 4), np.int8), "qint8", 0.0), "scale is 0"),
        (lambda blob: blob.constant(np.ones((3, 4), np.int8), "qint8", 1.0, 200), "zero point"),
        (lambda blob: blob.constant(np.ones((3, 4), np.int8), "qcint8", [1, np.nan, 1]), "finite"),
        (lambda blob: blob.constant(np.ones((3, 4), np.int8), "qcint8", [1, 1]), "8 bytes"),
    ],
)
def test_a_wrong_blob_says_what_is_wrong(operand, message):
    blob = Blob()
    operands = [blob.input(X.shape), operand(blob), NO_VALUE]
    blob.node("FullyConnected", operands, to=blob.output((3, 3)))
    with pytest.raises(twite.InvalidModelError, match=message):
        load(blob).run(X)


def varied(storage):
    """Each kind of table, and of quantization."""
    blob, shape = Blob(storage), (1, 3, 4, 1)
    x = blob.node("StaticReshape", [blob.input(X.shape)], 4, [1, 0, 4, 1])
    x = blob.node("StaticConstantPad", [x], [0, 1, 0, 0], [0, 0, 1, 0], 0.5)
    x = blob.node("Convert", [x], to=blob.value(shape, "qint8", 0.1, 2))
    w = blob.constant(np.ones((2, 2, 2, 1), np.int8), "qcint8", [0.1, 0.2])
    window = (0, 0, 0, 0, 2, 2, 1, 1, 1, 1)
    y = blob.value(shape, "qint8", 0.1)
    x = blob.node("Conv2d", [x, w, NO_VALUE], *window, 1, 2, 1, 0, 0, to=y, clamp=(0.0, 6.0))
    operands = [x, blob.constant(noise((2, 2, 2, 2))), NO_VALUE]
    x = blob.node("ConvTranspose2d", operands, *window, 2, 2, 1, 0, 0)
    x = blob.node("StaticResizeBilinear2D", [blob.node("MaxPooling2d", [x], *window)], 3, 3)
    x = blob.node("StaticSlice", [blob.node("Concatenate2", [x, x], 3)], 4, [0] * 4, [0, 0, 1, 0])
    x = blob.node("StaticReshape", [blob.node("StaticTranspose", [x], 4, [2, 0, 1, 3])], 2, [3, 4])
    x = blob.node("Convert", [x], to=blob.value(X.shape, "qdint8"))
    w = blob.constant(np.ones((3, 4), np.int8), "qbint4", np.ones((3, 2)))
    blob.node("FullyConnected", [x, w, NO_VALUE], to=blob.output((3, 3)))
    return blob


def test_a_truncated_blob_is_refused():
    blob = varied("trailing")
    whole = bytes(blob)
    assert load(blob).run(X)
    for size in range(0, len(whole), 13):
        with pytest.raises(twite.InvalidModelError):
            load(blob, content=whole[:size])


@pytest.fixture
def little_memory():
    """A damaged size may ask for gigabytes."""
    twite.set_limit("memory", 2**26)
    yield
    twite.set_limit("memory", 0)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("storage", ["trailing", "inline"])
def test_damage_gives_an_error_or_a_result(storage):
    blob = varied(storage)
    whole, chance, refused = blob.program([X], [X @ W]), random.Random(0), 0
    start = whole.index(bytes(blob))
    end = start + len(bytes(blob)) - 4
    for _ in range(1000):
        damaged, place = bytearray(whole), chance.randrange(start, end)
        if chance.random() < 0.5:
            damaged[place] ^= 1 << chance.randrange(8)
        else:
            number = chance.choice([0, 1, 2, 5, 2**31 - 1, 2**31, 2**32 - 1])
            struct.pack_into("<I", damaged, place - place % 4, number)
        try:
            twite.load(bytes(damaged), threads=1).run(X)
        except twite.Error as error:
            assert not isinstance(error, twite.InternalError), error
            refused += 1
    assert refused > 300
