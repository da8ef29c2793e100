"""What an exported file looks like, and that ONNX Runtime computes from it what it should."""

import math

import numpy as np
import onnx
import pytest
import twite
from onnx import numpy_helper

from builders import make_model, node, value
from exporting import export, operators
from oracle import TOLERANCE, assert_outputs_match, load_oracle, noise
from snippets import ints, parse


@pytest.fixture
def agrees(save, tmp_path):
    """Exports a model, runs both files in ONNX Runtime on each case, and returns the new one."""

    def check(model, *cases):
        original, path = save(model), tmp_path / "exported.onnx"
        written = export(twite.load(original, threads=1), path)
        oracle = load_oracle(original)
        names = [each.name for each in model.graph.input]
        for run in (load_oracle(path), twite.load(path, threads=1).run):
            for case in cases:
                inputs = dict(zip(names, map(np.asarray, case), strict=True))
                actual = run(inputs)
                for name, want in oracle(inputs).items():
                    np.testing.assert_allclose(actual[name], want, 1e-5, 1e-5, strict=True)
        return written

    return check


def small_cnn():
    model = parse(
        """(float[batch, 3, 8, 8] image) => (float[batch, 5] scores) {
            [stem] a = Conv<pads = [1, 1, 1, 1]>(image, kernel, shift)
            b = BatchNormalization(a, gamma, beta, mean, variance)
            c = Relu(b)
            d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
            e = Flatten(d)
            f = Dropout(e)
            g = Gemm<transB = 1>(f, matrix, bias)
            scores = Softmax(g)
        }""",
        kernel=noise((4, 3, 3, 3)),
        **{name: noise(4, i) for i, name in enumerate(["shift", "gamma", "beta", "mean"])},
        variance=1 + noise(4) ** 2,
        matrix=noise((5, 64)) / 20,
        bias=noise(5),
    )
    onnx.helper.set_model_props(model, {"author": "é", "labels": "a,b"})
    return model


def weights_of(model):
    return {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}


def test_a_cnn_comes_back_as_it_was_written(agrees):
    model = small_cnn()
    written = agrees(model, [noise((1, 3, 8, 8))], [noise((3, 3, 8, 8))])
    kinds = [each.op_type for each in written.graph.node]
    assert kinds == ["Conv", "BatchNormalization", "Relu", "MaxPool", "Flatten", "Gemm", "Softmax"]
    assert written.graph.node[0].name == "stem"
    assert [(each.domain, each.version) for each in written.opset_import] == [("", 18)]
    assert written.metadata_props == model.metadata_props
    assert written.graph.input == model.graph.input
    assert written.graph.output == model.graph.output
    assert weights_of(written).keys() == weights_of(model).keys()
    for name, weight in weights_of(model).items():
        np.testing.assert_array_equal(weights_of(written)[name], weight, strict=True)


def test_a_model_may_replace_its_own_file_and_always_gives_the_same_bytes(save, tmp_path):
    path = save(small_cnn())
    model = twite.load(path, threads=1)
    twite.load(path.read_bytes(), backend="reference").export(tmp_path / "other.onnx")
    for _ in range(2):
        model.export(path)
        assert path.read_bytes() == (tmp_path / "other.onnx").read_bytes()
    twite.load(path).export(path)
    assert path.read_bytes() == (tmp_path / "other.onnx").read_bytes()


def test_normalizations_keep_their_weights(agrees):
    model = parse(
        """(float[n, 3, h, 4] x) => (y) {
            a = InstanceNormalization(x, s3, b3)
            b = LayerNormalization(a, s4, b4)
            y = PRelu(b, slope)
        }""",
        s3=noise(3),
        b3=noise(3, 1),
        s4=noise(4),
        b4=noise(4, 1),
        slope=noise((3, 1, 1)),
    )
    written = agrees(model, [noise((2, 3, 5, 4))])
    assert list(operators(written)) == ["InstanceNormalization", "LayerNormalization", "PRelu"]
    assert weights_of(written).keys() == weights_of(model).keys()


def test_outputs_may_be_inputs_weights_or_each_other(agrees):
    nodes = [node("Neg", ["x"], ["a"]), node("Identity", ["a"], ["b"])]
    outputs = [value(name, [2]) for name in ("b", "x", "w", "a")]
    model = make_model(nodes, [value("unused", [1]), value("x", [2])], outputs, {"w": noise(2)})
    written = agrees(model, [noise(1), noise(2, 1)])
    assert [each.name for each in written.graph.input] == ["unused", "x"]
    assert [each.name for each in written.graph.output] == ["b", "x", "w", "a"]


@pytest.mark.parametrize(
    "window",
    [
        'Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)',
        'ConvTranspose<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, w, b)',
        "ConvTranspose<strides = [2, 2], output_padding = [1, 1]>(x, w, b)",
        'MaxPool<auto_pad = "SAME_LOWER", kernel_shape = [3, 3], strides = [2, 2]>(x)',
        "MaxPool<kernel_shape = [2, 2], strides = [2, 3], pads = [1, 1, 1, 1], ceil_mode = 1>(x)",
        'AveragePool<auto_pad = "SAME_UPPER", kernel_shape = [3, 3], strides = [2, 2]>(x)',
        "AveragePool<kernel_shape = [3, 3], strides = [3, 3], pads = [1, 1, 1, 1], ceil_mode = 1,"
        " count_include_pad = 1>(x)",
        "LpPool<kernel_shape = [2, 2], strides = [2, 2]>(x)",
    ],
)
def test_windows_at_free_sizes(agrees, window):
    text = f"(float[n, 2, height, width] x) => (y) {{ y = {window} }}"
    model = parse(text, w=noise((2, 2, 3, 3)), b=noise(2))
    agrees(model, *([noise((2, 2, size, size + 3))] for size in (4, 5, 6)))


def test_control_flow_and_sizes_from_data(agrees):
    model = parse(
        """(float[n] x, int64 trips) => (z, stack) {
            grown, stack = Loop(trips, , x) <body = body (int64 i, bool go, float[] before)
                    => (bool on, float[] after, float sum) {
                on = Identity(go)
                sum = ReduceSum<keepdims = 0>(before)
                positive = Greater(sum, zero)
                after = If(positive) <
                    then_branch = yes () => (twice) { twice = Concat<axis = 0>(before, x) },
                    else_branch = no () => (rest) { rest = Slice(before, one, far) }>
            }>
            large = Greater(grown, zero)
            z = Compress(grown, large)
        }""",
        zero=np.float32(0),
        one=ints(1),
        far=ints(1000),
    )
    written = agrees(model, (np.float32([-9, 1, 2]), 4), (noise(7), 1), (-np.ones(5, "f4"), 2))
    assert operators(written)["Loop"] == 1


def test_a_loop_of_no_trips_keeps_the_sizes_of_its_items(agrees):
    model = parse(
        "(float[1, c, 4, 4] x, float[n, 4] r, int64[n] i) => (y) { y = RoiAlign(x, r, i) }"
    )
    agrees(model, (noise((1, 2, 4, 4)), noise((0, 4)), ints()))


def test_a_size_that_the_model_rules_out_still_fails_the_run(save, tmp_path):
    """The parts become slices, which would not notice."""
    path = tmp_path / "exported.onnx"
    model = parse("(float[n] x) => (a, b) { a, b = Split(x, parts) }", parts=ints(1, 2))
    export(twite.load(save(model)), path)
    assert load_oracle(path)({"x": np.float32([1, 2, 3])})["b"].tolist() == [2, 3]
    with pytest.raises(Exception, match="the parts do not add up"):
        load_oracle(path)({"x": noise(4)})


def residual_network():
    network = twite.Network([3, -1, -1], seed=1).convolution(4, 3, padding=1).batch_norm()
    network.activation("relu").max_pool(2).begin_residual().convolution(4, 3, padding="same")
    return network.end_residual().global_mean_pool().dropout(0.5).dense(5).layer_norm().dense(3)


def test_a_trained_network_can_be_trained_again(tmp_path):
    images, labels = noise((4, 3, 6, 8)), ints(0, 1, 2, 1)
    first = twite.Trainer(residual_network().build(threads=1), threads=1)
    first.step(images, labels)
    path = tmp_path / "exported.onnx"
    written = export(first.snapshot(), path)
    assert set(operators(written)) == {
        *("Conv", "BatchNormalization", "Relu", "MaxPool", "Add", "GlobalAveragePool"),
        *("Flatten", "Gemm", "LayerNormalization"),
    }
    inputs = {"input": noise((2, 3, 9, 7))}
    assert_outputs_match(load_oracle(path)(inputs), first.snapshot().run(inputs))
    second = twite.Trainer(twite.load(path, threads=1), batch_norm="train", threads=1)
    assert {each.name for each in second.trainable} == {each.name for each in first.trainable}
    assert second.weights().keys() == first.weights().keys()
    for name, weight in first.weights().items():
        np.testing.assert_array_equal(second.weights()[name], weight, strict=True)


def test_draws_stay_random_and_apart(save, tmp_path):
    text = "(float[n] x) => (a, b) { a = RandomNormalLike(x) b = RandomNormalLike(x) }"
    export(twite.load(save(parse(text))), tmp_path / "exported.onnx")
    run = load_oracle(tmp_path / "exported.onnx")
    draws = [each for _ in range(2) for each in run({"x": noise(20_000)}).values()]
    np.testing.assert_allclose(np.cov(draws), np.eye(4), atol=0.07)  # Seven standard deviations.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[2, 3] x, int64[1] axes) => (y) { y = Squeeze(x, axes) }", 'values of "axes"'),
        ("(float[] x) => (y) { y = Neg(x) }", "fixed sizes"),
        (
            """(int64[1, 1, 4] x) => (y) {
                [first] a = MaxPool<kernel_shape = [2]>(x)
                [second] y = MaxPool<kernel_shape = [2]>(a)
            }""",
            r'(?s)"first".*int64.*"second"',
        ),
    ],
)
def test_a_refusal_says_why_and_leaves_the_old_file(save, tmp_path, text, message):
    path = tmp_path / "old.onnx"
    path.write_text("old")
    model = twite.load(save(parse(text)))
    with pytest.raises(twite.UnsupportedError, match=message):
        model.export(path)
    assert path.read_text() == "old"


def test_a_path_that_cannot_be_written(save, tmp_path):
    with pytest.raises(twite.FileError, match="its folder does not exist"):
        twite.load(save(small_cnn())).export(tmp_path / "absent/model.onnx")


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("iris_mlp_pytorch", {"input": 3 + noise((7, 4))}),
        ("mnist_cntk", {"Input3": noise((1, 1, 28, 28))}),
        ("squeezenet_f16", {"data_0": 50 * noise((1, 3, 224, 224)).astype("f2")}),
        ("style_candy", {"inputImage": 128 + 40 * noise((1, 3, 720, 720))}),
        ("yunet_n_dynamic", {"input": 128 + 40 * noise((2, 3, 96, 160))}),
    ],
)
def test_published_model(shared, tmp_path, name, inputs):
    original, path = shared / f"data/models/onnx/{name}.onnx", tmp_path / "exported.onnx"
    written = export(twite.load(original, threads=1), path)
    tolerance = np.finfo(np.float16).eps if name.endswith("f16") else TOLERANCE
    assert_outputs_match(load_oracle(path)(inputs), load_oracle(original)(inputs), tolerance)
    assert operators(written)["Transpose"] <= operators(onnx.load(original))["Transpose"]


def test_erf_keeps_the_precision_of_float64(save, tmp_path):
    x = np.concatenate([np.linspace(-7, 7, 1001), [1e-300, np.inf, -np.inf, np.nan]])
    model = twite.load(save(parse("(double[n] x) => (y) { y = Erf(x) }")))
    export(model, tmp_path / "exported.onnx")
    actual = load_oracle(tmp_path / "exported.onnx")({"x": x})["y"]
    np.testing.assert_allclose(actual, [math.erf(each) for each in x], 1e-14)
