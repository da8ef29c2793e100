"""twite.quantize, with ONNX Runtime on the float model as the oracle.

The bounds follow from the steps. A normal tensor that spans 8 deviations is off by 8 / 255 /
sqrt(12), or 0.9%, in 8 bits; a block of 32 spans about 4, and is off by 8% in 4 bits. Errors of
successive roundings add in squares. Where ONNX Runtime's sums could saturate, the range is reduced.
"""

import gzip

import numpy as np
import onnx
import pytest
import twite

from builders import identity, make_model, node, value
from exporting import operators
from oracle import load_oracle, noise
from quantizing import (
    assert_close,
    check_file,
    conv_net,
    decoder,
    dense,
    error,
    fused_operators,
    stored,
    weights,
)
from snippets import parse

IMAGES = noise((16, 3, 12, 12))
ROWS = noise((64, 32))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "quantized.onnx"


def test_static_mnist_loses_under_half_a_point(shared, out):
    def read(name, header):
        packed = (shared / f"data/mnist/t10k-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28).astype(np.float32) / 255
    labels = read("labels-idx1", 8)
    source = shared / "data/models/onnx/mnist_cntk.onnx"
    twite.quantize(source, out, mode="static", data=images[::50])
    check_file(source, out)

    def accuracy(run):
        scores = [run({"Input3": image[None]})["Plus214_Output_0"] for image in images]
        return np.mean(np.concatenate(scores).argmax(1) == labels)

    before = accuracy(load_oracle(source))
    assert before > 0.98
    assert accuracy(twite.load(out, threads=1).run) > before - 0.005
    assert accuracy(load_oracle(out)) > before - 0.005


def test_static_keeps_a_network_in_integers_from_end_to_end(save, out):
    source = save(conv_net())
    layers = twite.quantize(source, out, mode="static", data=IMAGES, reduce_range=True)
    assert [(each.name, each.method, each.weight_dtype) for each in layers] == [
        (name, "static", "uint8" if name == "stem" else "int8")
        for name in ("stem", "block/depthwise", "block/pointwise", "branch", "head")
    ]
    written = check_file(source, out)
    assert not {"BatchNormalization", "Relu", "Transpose"} & set(operators(written))
    names = [each.name for each in written.graph.node if each.op_type in ("Conv", "Gemm")]
    assert names == [each.name for each in layers]
    fused = fused_operators(out)
    assert (fused["QLinearConv"], fused["QLinearAdd"], fused["QGemm"]) == (4, 1, 1)
    assert (fused["QuantizeLinear"], fused["DequantizeLinear"], fused["Clip"]) == (1, 0, 0)
    assert_close(source, out, {"x": noise((3, 3, 10, 14), 1)}, 0.04)


def test_dynamic_multiplies_integers(save, out):
    source = save(conv_net())
    layers = twite.quantize(source, out, reduce_range=True)
    assert [each.method for each in layers] == ["dynamic", "weights", *["dynamic"] * 3]
    check_file(source, out)
    fused = fused_operators(out)
    assert (fused["ConvInteger"], fused["DynamicQuantizeMatMul"]) == (3, 1)
    # No range is fixed, so inputs of any size serve.
    assert_close(source, out, {"x": 100 * IMAGES}, 0.04)


@pytest.mark.parametrize(
    ("options", "bits", "kernel", "bound"),
    [
        ({"mode": "int4"}, 4, "MatMulNBits", 0.16),
        ({"mode": "int4", "block_size": 16}, 4, "MatMulNBits", 0.14),
        ({"mode": "int8_weights"}, 8, "MatMulNBits", 0.02),
        ({"mode": "dynamic", "reduce_range": True}, 8, "DynamicQuantizeMatMul", 0.04),
    ],
)
def test_a_decoder_stays_one(save, out, options, bits, kernel, bound):
    source = save(decoder())
    layers = twite.quantize(source, out, **options)
    assert [(each.name, int(each.weight_dtype[-1])) for each in layers] == [
        ("embed", bits),
        ("mix", bits),
        ("head", bits),
    ]
    check_file(source, out)
    fused = fused_operators(out)
    assert (fused[kernel], fused["DequantizeLinear"]) == (2, 0)

    model, oracle = twite.load(out), load_oracle(source)
    state, past = model.new_state(), np.zeros((1, 0, 64), np.float32)
    for ids in np.array([[5, 300, 17, 0]]), np.array([[44]]):
        inputs = {"input_ids": ids, "past_key_values.0.key": past}
        assert_close(source, out, inputs, bound)
        logits, past = oracle(inputs).values()
        assert error(model.run({"input_ids": ids}, state=state)["logits"], logits) < bound


@pytest.mark.parametrize("mode", ["dynamic", "int4", "int8_weights"])
@pytest.mark.parametrize("shape", [(75, 33), (7, 1)])
def test_each_channel_has_its_own_scale(save, out, mode, shape):
    matrix = noise(shape) * np.geomspace(1e-4, 1e4, shape[1], dtype=np.float32)
    source = save(dense(matrix))
    twite.quantize(source, out, mode=mode)
    check_file(source, out)
    for run in (load_oracle(out), twite.load(out).run):
        columns = run({"x": np.eye(shape[0], dtype=np.float32)})["y"].T
        worst = max(map(error, columns, matrix.T))
        assert worst < (0.12 if mode == "int4" else 0.012)


@pytest.mark.parametrize("mode", ["dynamic", "int4"])
def test_a_vocabulary_keeps_features_that_are_faint_but_driven_hard(save, out, mode):
    table, gain = noise((200, 64)), np.ones(64, np.float32)
    table[:, 7], gain[7] = 2 + table[:, 7] / 100, 100
    model = parse(
        """(int64[n] ids) => (float[n, 200] y) {
            e = Gather(table, ids) h = Mul(e, gain) t = Transpose(table) y = MatMul(h, t)
        }""",
        table=table,
        gain=gain,
    )
    source, inputs = save(model), {"ids": np.arange(200)}
    twite.quantize(source, out, mode=mode, reduce_range=mode == "dynamic")
    expected = load_oracle(source)(inputs)["y"]
    for run in (load_oracle(out), twite.load(out).run):
        # What all scores share has no say in a softmax.
        centred = [y - y.mean(1, keepdims=True) for y in (run(inputs)["y"], expected)]
        assert error(*centred) < (0.16 if mode == "int4" else 0.04)


def test_four_bits_beat_rounding_between_the_extremes(save, out):
    matrix = noise((256, 64))
    twite.quantize(save(dense(matrix)), out, mode="int4")
    blocks = matrix.reshape(8, 32, 64)
    step = np.ptp(blocks, axis=1, keepdims=True) / 15
    plain = (np.round(blocks / step) * step).reshape(matrix.shape)
    ours = twite.load(out, backend="reference").run(np.eye(256, dtype=np.float32))["y"]
    assert error(ours, matrix) < 0.97 * error(plain, matrix)


def test_a_reduced_range_has_seven_bits(save, out):
    source = save(dense(weights(32, 8)))
    for reduced, largest in (False, 127), (True, 63):
        twite.quantize(source, out, reduce_range=reduced)
        assert set(np.abs(stored(onnx.load(out), "w_quantized")).max(0)) == {largest}


def test_bright_pixels_saturate_no_sum_in_onnx_runtime(save, out):
    model = parse("(float[n, 3, 4, 4] x) => (y) { y = Conv(x, w) }", w=np.ones((8, 3, 3, 3), "f"))
    source, x = save(model), 1 - np.abs(noise((4, 3, 4, 4))) / 10
    twite.quantize(source, out, mode="static", data=x)
    assert_close(source, out, {"x": x}, 0.01)


def test_the_bias_of_a_dead_channel_survives(save, out):
    matrix = weights(32, 3) * np.float32([1, 1e-20, 0])
    twite.quantize(save(dense(matrix, np.float32([0, 500, -7]))), out, mode="static", data=ROWS)
    for run in (load_oracle(out), twite.load(out).run):
        np.testing.assert_allclose(run({"x": ROWS})["y"][:, 1:], [[500, -7]] * 64, rtol=1e-5)


def test_the_bias_takes_back_the_mean_error_of_the_weights(save, out):
    held = {"w": weights(8, 4, 3, 3), "b": weights(8)}
    held["w"][:, 0, 0, 0] = 20  # It makes the steps coarse, and meets only zeros.
    model = parse("(float[n, 8, 3, 3] x) => (y) { y = Conv<group = 2>(x, w, b) }", **held)
    x = np.abs(noise((200, 8, 3, 3))) + noise((8, 1, 1)) ** 2
    x[:, ::4] = 0
    source = save(model)
    twite.quantize(source, out, mode="static", data=x)
    before, after = (run({"x": x})["y"] for run in (load_oracle(source), twite.load(out).run))
    # Uncorrected, 27 errors of 20 / 127 / sqrt(12) times means above 1 would leave over 0.2.
    assert np.abs((after - before).mean(0)).max() < 0.04


def test_ranges_give_up_rare_extremes_unless_told_not_to(save, out):
    source = save(dense(np.eye(32, dtype=np.float32)))
    data = np.random.default_rng(0).laplace(size=(40_000, 32)).astype(np.float32)
    results = {}
    for ranges in "mse", "minmax":
        twite.quantize(source, out, mode="static", data=np.split(data, 4), ranges=ranges)
        results[ranges] = load_oracle(out)({"x": data})["y"]
    step = np.ptp(data) / 255
    assert np.abs(results["minmax"] - data).max() <= 0.51 * step
    assert np.abs(results["mse"] - data).max() > step
    assert error(results["mse"], data) < error(results["minmax"], data)


@pytest.mark.parametrize(
    "body",
    [
        "s = Sigmoid(c) h = Mul(c, s)",
        "h = Clip(c, half, two)",
        "r = Relu(c) h = Add(r, c)",
        "p = MaxPool<kernel_shape = [2, 2]>(c) h = Relu(p)",
        "p = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(c) r = Relu(p) h = Add(r, c)",
        "r = Relu(c) d = Conv(x, v) j = Concat<axis = 2>(r, d) h = Slice(j, start, end, axis)",
        "p = Pad(c, pads) h = AveragePool<kernel_shape = [2, 2]>(p)",
        "m = GlobalAveragePool(c) g = Conv(m, v) s = HardSigmoid(g) h = Mul(c, s)",
        "t = ConvTranspose<strides = [2, 2]>(c, v, b) h = LeakyRelu(t)",
        "h = ConvTranspose<group = 8>(c, thin, b)",
        "u = Resize(c, , scales) h = Softmax<axis = 1>(u)",
        "a = Add(c, x) h = Transpose<perm = [0, 1, 3, 2]>(a)",
    ],
)
def test_static_with_what_lies_between_convolutions(save, out, body):
    model = parse(
        f"(float[n, 8, 6, 6] x) => (y) {{ c = Conv(x, w, b) {body} y = Conv(h, w) }}",
        w=weights(8, 8, 1, 1),
        v=weights(8, 8, 1, 1, seed=1),
        thin=weights(8, 1, 2, 2),
        b=weights(8) / 4,
        half=np.float32(0.5),
        two=np.float32(2),
        start=np.int64([3]),
        end=np.int64([9]),
        axis=np.int64([2]),
        pads=np.int64([0, 0, 1, 0, 0, 0, 0, 1]),
        scales=np.float32([1, 1, 2, 2]),
    )
    source, x = save(model), noise((8, 8, 6, 6))
    twite.quantize(source, out, mode="static", data=x, reduce_range=True)
    onnx.checker.check_model(out, full_check=True)
    assert fused_operators(out)["Conv"] == 0
    assert_close(source, out, {"x": x}, 0.05)


@pytest.mark.parametrize("mode", ["dynamic", "static", "int8_weights"])
def test_layers_in_branches_are_quantized(save, out, mode):
    model = parse(
        """(float[n, 32] x, float sign) => (y) {
            h = MatMul(x, w)
            which = Cast<to = 9>(sign)
            y = If(which) <
                then_branch = yes () => (a) { a = MatMul(h, v) },
                else_branch = no () => (b) { b = Gemm<transB = 1>(h, v) }>
        }""",
        w=weights(32, 32),
        v=weights(32, 32, seed=1),
    )
    calls = [{"x": ROWS, "sign": np.array(sign, np.float32)} for sign in (1, 0)]
    source, static = save(model), mode == "static"
    options = {"data": calls if static else None, "reduce_range": mode != "int8_weights"}
    layers = twite.quantize(source, out, mode=mode, **options)
    assert [each.weight_dtype for each in layers] == ["int8"] * 3
    assert not static or [each.method for each in layers] == ["static", "dynamic", "dynamic"]
    for inputs in calls:
        assert_close(source, out, inputs, 0.04)


@pytest.mark.parametrize("mode", ["dynamic", "int4"])
def test_a_merged_decoder_keeps_both_branches(save, out, mode):
    model = parse(
        """(float[1, n, 32] x, float[1, m, 32] past_0, bool[1] use_cache_branch)
            => (float[1, t, 32] present_0) {
            present_0 = If(use_cache_branch) <
                then_branch = yes () => (a) { k = MatMul(x, w) a = Concat<axis = 1>(past_0, k) },
                else_branch = no () => (b) { b = MatMul(x, w) }>
        }""",
        w=weights(32, 32),
    )
    source, x = save(model), ROWS[None]
    twite.quantize(source, out, mode=mode)
    check_file(source, out)
    for past in x[:, :0], x[:, :3]:
        inputs = {"x": x, "past_0": past, "use_cache_branch": np.array([past.size > 0])}
        assert_close(source, out, inputs, 0.1)


def test_a_float16_model_keeps_its_types(save, out):
    source = save(dense(weights(32, 8).astype(np.float16), weights(8).astype(np.float16)))
    x = ROWS.astype(np.float16)
    twite.quantize(source, out, mode="static", data=x, reduce_range=True)
    check_file(source, out)
    assert_close(source, out, {"x": x}, 0.03)


def test_a_fixed_batch_is_filled_from_the_data(save, out):
    source = save(dense(weights(32, 8), batch=5))
    twite.quantize(twite.load(source), out, mode="static", data={"x": ROWS}, reduce_range=True)
    assert_close(source, out, {"x": ROWS[-5:]}, 0.03)


def test_nodes_and_weights_can_be_excluded(save, out):
    source = save(conv_net())
    layers = twite.quantize(source, out, mode="static", data=IMAGES, exclude=["block/*", "w5"])
    assert [each.name for each in layers if each.method == "static"] == ["stem", "branch"]
    np.testing.assert_array_equal(stored(onnx.load(out), "w5"), weights(10, 24))
    assert fused_operators(out)["QLinearConv"] == 2


def with_element(array, element):
    changed = array.copy()
    changed.flat[37] = element
    return changed


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"mode": "int8"}, twite.InvalidArgumentError, "choices are: dynamic, static, int4"),
        ({"mode": "static"}, twite.InvalidArgumentError, "needs calibration data"),
        ({"mode": "static", "data": []}, twite.InvalidArgumentError, "needs calibration data"),
        ({"mode": "static", "data": "x.npy"}, twite.InvalidArgumentError, "must be an array"),
        ({"data": ROWS}, twite.InvalidArgumentError, "calibration would do nothing"),
        ({"block_size": 32}, twite.InvalidArgumentError, "block size would do nothing"),
        ({"ranges": "mse"}, twite.InvalidArgumentError, "ranges would do nothing"),
        ({"mode": "int4", "reduce_range": True}, twite.InvalidArgumentError, "would do nothing"),
        ({"mode": "int4", "block_size": 48}, twite.InvalidArgumentError, "but got 48"),
        ({"exclude": "head"}, twite.InvalidArgumentError, "excludes nothing\n.* are: fc"),
        ({"exclude": "f?"}, twite.InvalidArgumentError, "every layer is excluded"),
        ({"mode": "static", "data": ROWS[:, 1:]}, twite.InvalidInputError, 'input "x"'),
        (
            {"mode": "static", "data": {"x": with_element(ROWS, np.nan)}},
            twite.NotFiniteError,
            'NaN, at element 5 of input "x"',
        ),
        (
            {"mode": "static", "data": with_element(ROWS, np.inf)},
            twite.NotFiniteError,
            "an input is infinite",
        ),
        ({"timeout": 0}, twite.TimedOutError, "timed out"),
    ],
)
def test_a_wrong_request_is_named_and_leaves_the_old_file(save, out, options, kind, words):
    out.write_text("old")
    with pytest.raises(kind, match=words):
        twite.quantize(save(dense(weights(32, 8))), out, **options)
    assert out.read_text() == "old"


def test_a_model_that_cannot_be_quantized_says_why(save, out):
    with pytest.raises(twite.InvalidArgumentError, match="nothing to quantize"):
        twite.quantize(save(identity([3])), out)
    with pytest.raises(twite.NotFiniteError, match=r'"fc".*infinite or NaN'):
        twite.quantize(save(dense(with_element(weights(32, 8), np.nan))), out)
    for mode in "static", "dynamic", "int4":
        data = ROWS if mode == "static" else None
        twite.quantize(save(dense(weights(32, 8))), out, mode=mode, data=data)
        with pytest.raises(twite.InvalidArgumentError, match="quantized already"):
            twite.quantize(out, out.with_name("again.onnx"))


def test_an_activation_that_overflows_is_named(save, out):
    nodes = [node("Exp", ["x"], ["e"], name="power"), node("MatMul", ["e", "w"], ["y"])]
    model = make_model(nodes, [value("x", [1, 32])], [value("y", [1, 8])], {"w": weights(32, 8)})
    with pytest.raises(twite.NotFiniteError, match='node "power"'):
        twite.quantize(save(model), out, mode="static", data=100 * ROWS)


def test_the_float_model_is_never_replaced(save, tmp_path):
    source = save(dense(weights(32, 8)))
    before = source.read_bytes()
    other_spelling = f"{tmp_path}/./{source.name}"
    for model, path in (source, other_spelling), (twite.load(source), other_spelling):
        with pytest.raises(twite.InvalidArgumentError, match="would replace the float model"):
            twite.quantize(model, path)
    assert source.read_bytes() == before


def test_it_can_be_cancelled_between_examples(save, out):
    token, drawn = twite.CancelToken(), []

    def examples():
        for row in ROWS:
            drawn.append(row)
            if len(drawn) == 3:
                token.cancel()
            yield row[None]

    with pytest.raises(twite.CancelledError):
        twite.quantize(
            save(dense(weights(32, 8))), out, mode="static", data=examples(), cancel=token
        )
    assert len(drawn) == 3
    assert not out.exists()
