"""Caffe2's operators, against NumPy."""

import numpy as np
import pytest
import twite

from caffe2_cases import CASES, assert_same, conv, rand, softmax
from caffe2_writer import op, pair


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", CASES)
def test_operator(name, backend):
    case = CASES[name]
    model = twite.load(case.nets, backend=backend, threads=1)
    assert_same(model.run(case.inputs), case.outputs, case.step)


@pytest.mark.parametrize("name", ["Conv", "ConvRelu", "Conv_depthwise", "ConvTranspose", "FC"])
def test_int8_layers_compute_in_integers(name):
    case = CASES[f"int8_{name}"]
    model = twite.load(case.nets)
    model.run(case.inputs)
    products = [step for step in model.placement.steps if "conv" in step.op or "matmul" in step.op]
    assert [step.precision for step in products] == ["uint8"]


def test_a_quantized_output_has_its_grid():
    model = twite.load(pair([op("Int8Quantize", Y_scale=0.5, Y_zero_point=10)], {}))
    x = np.float32([-1, 0, 2])
    assert model.run(x)["y"].tolist() == [8, 10, 14]
    assert model.run(x, dequantize=True)["y"].tolist() == x.tolist()


def test_one_import_serves_every_size_and_a_dense_layer_takes_any_rank():
    case = CASES["conv_plain_nhwc"]
    assert twite.load(case.nets).inputs[0].shape == ("batch", "height", "width", 4)
    w, b = rand(3, 12), rand(3)
    model = twite.load(pair([op("FC", "x w b")], {"w": w, "b": b}))
    assert model.inputs[0].shape == ("batch", 12)
    for x in rand(5, 12), rand(2, 3, 2, 2), rand(1, 12):
        assert_same(model.run(x), {"y": x.reshape(-1, 12) @ w.T + b})


def test_the_stylizers_noise_repeats_and_has_its_deviation():
    layer = op("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", "x m", noise_std=5.0)
    model = twite.load(pair([layer], {"m": np.zeros(3, np.float32)}))
    black = np.zeros((2, 30, 30, 4), np.uint8)
    noise = model.run(black)["y"]
    np.testing.assert_array_equal(noise[0], model.run(black)["y"][1])
    row = noise[0].transpose(1, 2, 0).ravel()
    np.testing.assert_array_equal(row[491:], row[:-491])
    assert abs(row.mean()) < 0.7 and 4.5 < row.std() < 5.5


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (op("Relu", slope=1.0), "Relu (1 node): argument slope"),
        (op("PadImage", mode="wrap"), 'argument mode = "wrap"'),
        (op("MaxPool", kernel=2, dilations=[1, 2]), "argument dilations = 2"),
        (op("MaxPool", kernel=2, auto_pad="SAME_UPPER"), 'argument auto_pad = "SAME_UPPER"'),
        (op("Softmax", order="CHWN"), 'argument order = "CHWN"'),
        (op("Dropout", is_test=0), "argument is_test = 0"),
        (op("Dropout"), "training mode"),
        (op("Int8Tanh"), "Int8Tanh (1 node): the operator is not implemented"),
        (op("XavierFill"), "untrained model"),
        (op("RecurrentNetwork", step_net="op {}"), "a step net in text form"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(layer, reason):
    with pytest.raises(twite.UnsupportedError) as refusal:
        twite.load(pair([layer], {}))
    assert reason in str(refusal.value)


def test_gradients_match_differences_of_numpy():
    weights = {"w": rand(4, 2, 3, 3), "shift": rand(4), "slope": rand(4)}
    weights |= {"fc_w": rand(3, 36) / 9, "fc_b": rand(3)}
    ops = [
        op("Sub", "x mean", "a", broadcast=1, axis=1),
        op("Conv", "a w", "a", kernel=3),
        op("Add", "a shift", "a", broadcast=1, axis=1),
        op("PRelu", "a slope", "a"),
        op("Dropout", "a", "a mask", is_test=1),
        op("FC", "a fc_w fc_b"),
    ]
    x, labels, mean = rand(2, 2, 5, 5), np.array([2, 0]), rand(2)

    def loss(w, shift, slope, fc_w, fc_b):
        a = conv(x - mean[:, None, None].astype(float), w, shift)
        a = np.where(a < 0, a * slope[:, None, None], a).reshape(2, -1)
        return -np.log(softmax(a @ fc_w.T + fc_b)[[0, 1], labels]).mean()

    model = twite.load(pair(ops, weights | {"mean": mean}))
    gradients = twite.Trainer(model, loss="cross_entropy").gradients({"x": x}, labels)
    assert list(gradients) == list(weights)
    for name, weight in weights.items():
        step = rand(*weight.shape).astype(float) * 1e-6
        change = loss(**weights | {name: weight + step}) - loss(**weights | {name: weight - step})
        assert (gradients[name] * step).sum() == pytest.approx(change / 2, rel=1e-4), name
