"""ExecuTorch programs, some written here and some from its own exporter."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import twite
from numpy.testing import assert_allclose, assert_array_equal

from oracle import noise
from pte_writer import OPTIONAL_TENSOR_LIST, Method, data_file, program

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/models"
WEIGHT, BIAS = noise((4, 3), 1), noise((4,), 2)


def linear(rows=2, bounded=False, external=False, **options):
    method = Method(**options)
    weight = method.constant(WEIGHT, external=external and "weight")
    bias = method.constant(BIAS, external=external and "bias")
    x = method.input((rows, 3), bounded=bounded)
    turned = method.kernel("aten::permute_copy.out", weight, [1, 0], out=method.tensor((3, 4)))
    y = method.tensor((rows, 4), bounded=bounded)
    method.outputs = [method.kernel("aten::addmm.out", bias, x, turned, 1, 1, out=y)]
    return method


def assert_is_linear(model, rows=2):
    x = noise((rows, 3))
    assert_allclose(model.run(x)["output"], x @ WEIGHT.T + BIAS, atol=1e-5)


@pytest.mark.parametrize("inline", [False, True])
def test_weights_are_in_a_segment_or_inline(inline):
    assert_is_linear(twite.load(program(linear(), inline=inline)))


def test_methods_are_signatures_and_constant_ones_are_metadata_too():
    facts = Method("facts", output_tree="D3#1#1#1('size':$,'on':$,'name':$)")
    facts.outputs = [facts.value(128), facts.value(True), facts.value("né")]
    file = program(linear(5, name="encode"), facts, linear())
    info = twite.load(file).info
    assert (info.signatures, info.signature) == (("encode", "facts", "forward"), "forward")
    assert info.metadata == {"facts": "128, True, né"}
    assert_is_linear(twite.load(file, signature="encode"), 5)
    found = twite.load(file, signature="facts").run({})
    assert (found["size"], found["on"], found["name"].tobytes().decode()) == (128, True, "né")


def node(kind, *children, keys=None):
    return {"type": kind, "context": kind and json.dumps(keys), "children_spec": children}


LEAF = node(None)
CONTEXT = node("builtins.dict", LEAF, node("builtins.list", LEAF), keys=["a", 7])
TREES = [
    "T2#3#1(T2#1#2($,D2#1#1('a':$,7:L1#1($))),D1#1('gain':$))",
    json.dumps(
        [
            1,
            node(
                "builtins.tuple",
                node("builtins.tuple", LEAF, CONTEXT),
                node("builtins.dict", LEAF, keys=["gain"]),
            ),
        ]
    ),
]


@pytest.mark.parametrize("tree", TREES, ids=["shorthand", "json"])
def test_inputs_nest_and_may_be_unused_or_fixed(tree):
    method = Method(input_tree=tree, output_tree="T2#1#1($,$)")
    x, y, _ = (method.input((2,)) for _ in range(3))
    method.inputs.append(method.value(1.5))
    total = method.kernel("aten::add.out", x, y, 1.5, out=method.tensor((2,)))
    method.outputs = [method.value(None), total]
    model = twite.load(program(method))
    assert [spec.name for spec in model.inputs] == ["arg0", "arg1.a", "arg1.7.0", "gain"]
    inputs = {"arg0": np.float32([1, 2]), "arg1": {"a": np.float32([2, 4])}}
    assert {name: y.tolist() for name, y in model.run(inputs).items()} == {"output.1": [4, 8]}
    with pytest.raises(twite.InvalidInputError, match="fixed at export"):
        model.run(inputs | {"gain": 2.5})
    with pytest.raises(twite.InvalidInputError, match=r'"arg1.b"; did you mean "arg1.a"'):
        model.run({"arg0": inputs["arg0"], "arg1.b": inputs["arg0"]})


def test_a_view_is_the_latest_tensor_at_its_address():
    method = Method()
    x = method.input((2, 3))
    first = method.kernel("aten::neg.out", x, out=method.tensor((2, 3)))
    second = method.kernel("aten::exp.out", method.tensor((6,), at=first), out=method.tensor((6,)))
    third = method.kernel("aten::sqrt.out", second, out=method.tensor((6,), at=first))
    view = method.tensor((3, 2), at=first)
    best = [method.tensor((3,)), method.tensor((3,), "int64")]
    method.outputs = [third, *method.kernel("aten::max.dim_max", view, 1, False, out=best)]
    x = noise((2, 3))
    rows = np.sqrt(np.exp(-x)).reshape(3, 2)
    _, values, places = twite.load(program(method)).run(x).values()
    assert_allclose(values, rows.max(1), 1e-5)
    assert_array_equal(places, rows.argmax(1))


def test_a_dim_order_changes_no_element():
    method, last, table = Method(), [0, 2, 3, 1], noise((2, 3, 4, 5), 1)
    weight, x = method.constant(table, order=last), method.input(table.shape, order=last)
    y = method.kernel("aten::mul.out", x, weight, out=method.tensor(table.shape, order=last))
    copy = "dim_order_ops::_to_dim_order_copy.out"
    method.outputs = [method.kernel(copy, y, False, [0, 1, 2, 3], out=method.tensor(table.shape))]
    x = noise(table.shape)
    assert_allclose(twite.load(program(method)).run(x)["output"], x * table)


def test_only_the_axes_that_can_change_do_and_only_up_to_their_bounds():
    model = twite.load(program(linear(8, bounded=True)))
    assert (model.inputs[0].shape, model.outputs[0].shape) == (("arg0_0", 3), ("arg0_0", 4))
    for rows in 8, 1, 0, 5:
        assert_is_linear(model, rows)
    with pytest.raises(twite.InvalidInputError, match=r'input "arg0": expected .* is 9, .* 0 to 8'):
        model.run(noise((9, 3)))
    with pytest.raises(twite.InvalidInputError, match="axis 1 was fixed at export"):
        model.run(noise((4, 2)))


def test_sizes_are_computed_and_equal_ones_share_a_name():
    method = Method()
    x, y = (method.input((8, 6), bounded=True) for _ in range(2))
    total = method.kernel("aten::add.out", x, y, 1, out=method.tensor((8, 6), bounded=True))
    rows = method.call("aten::sym_size.int", x, 0, 0)
    half = method.call("executorch_prim::floordiv.Scalar", rows, 2, 0)
    share = method.call("executorch_prim::truediv.Scalar", rows, 3, 0)
    pairs = method.tensor((4, 12), bounded=True)
    method.call("executorch_prim::et_view.default", total, [half, 12], pairs)
    method.outputs = [pairs, share, method.call("executorch_prim::ceil.Scalar", share, 0)]
    model = twite.load(program(method))
    assert model.inputs[0].shape == model.inputs[1].shape
    for rows in 8, 2, 4:
        x = noise((rows, 6))
        pairs, share, ceiling = model.run({"arg0": x, "arg1": x}).values()
        assert_array_equal(pairs, 2 * x.reshape(-1, 12))
        assert (share, ceiling, ceiling.dtype) == (rows / 3, -(-rows // 3), np.int64)


def test_buffers_are_state():
    method = Method(output_tree="T2#1#1($,$)")
    total = method.constant(np.float32([10, 20]), mutable=True, name="total")
    cache = method.tensor((3, 2))
    x, place = method.input((2,)), method.input((1,), "int64")
    places = method.tensors([place], OPTIONAL_TENSOR_LIST)
    filled = method.call("aten::index_put_", cache, places, x, False, method.tensor((3, 2)))
    more = method.kernel("aten::add.out", total, x, 1, out=method.tensor((2,)))
    method.call("aten::copy_", total, more, False, total)
    method.outputs = [more, filled]
    model = twite.load(program(method))
    state = model.new_state()
    for place in 2, 0:
        total, cache = model.run({"arg0": [1, 2], "arg1": [place]}, state=state).values()
    assert (total.tolist(), cache.tolist()) == ([12, 24], [[1, 2], [0, 0], [1, 2]])
    assert model.run({"arg0": [1, 2], "arg1": [1]})["output.0"].tolist() == [11, 22]


def branching():
    """A scan that adds the positive elements to a sum, and gives each sum."""
    method = Method(output_tree="T2#1#1($,$)")
    zero, x = method.constant(np.zeros((), np.float32)), method.input((9,), bounded=True)
    total, sums, chosen = method.tensor(()), method.tensor((9,), bounded=True), method.tensor(())
    trip, count = method.value(0), method.call("aten::sym_size.int", x, 0, 0)
    method.call("aten::copy_", total, zero, False, total)
    start = len(method.instructions)
    each = method.kernel("aten::select_copy.int_out", x, 0, trip, out=method.tensor(()))
    positive = method.kernel("aten::gt.Scalar_out", each, 0, out=method.tensor((), "bool"))
    begin_else = method.jump_unless(positive)
    method.move(method.kernel("aten::add.out", total, each, 1, out=method.tensor(())), chosen)
    end_else = method.jump_unless(False)
    begin_else()
    method.move(total, chosen)
    end_else()
    method.call("aten::copy_", total, chosen, False, total)
    method.call("executorch_prim::et_copy_index.tensor", sums, chosen, trip)
    method.call("executorch_prim::add.Scalar", trip, 1, trip)
    method.jump_unless(method.call("executorch_prim::eq.Scalar", trip, count, False), start)
    method.call("executorch_prim::sub.Scalar", trip, count, trip)
    method.outputs = [total, sums]
    return method


def test_jumps_become_branches_and_loops():
    model = twite.load(program(branching()))
    for count in 9, 1, 4:
        x = noise((count,))
        total, sums = model.run(x).values()
        assert_allclose(sums, np.maximum(x, 0).cumsum(), 1e-6)
        assert total == sums[-1]


def test_an_endless_loop_is_refused():
    method = linear()
    method.jump_unless(False, 0)
    with pytest.raises(twite.UnsupportedError, match="not those of a cond, a map or a scan"):
        twite.load(program(method))


def test_quantized_operators():
    method, table = Method(), np.int8([[1, -2], [30, 40], [-128, 127]])
    rows, scales = method.constant(table), method.constant(np.float32([0.5, 0.25, 0.125]))
    ids, q, grid = method.input((2,), "int64"), "quantized_decomposed::", (0.5, 3, -128, 127)
    y, z = method.tensor((2, 2)), method.tensor((2, 2))
    bytes_, twice = method.tensor((2, 2), "int8"), method.tensor((2, 2), "int8")
    method.kernel(q + "embedding_byte.out", rows, scales, None, -128, 127, ids, out=y)
    method.kernel(q + "quantize_per_tensor.out", y, *grid, 1, out=bytes_)
    method.kernel(q + "add.out", bytes_, *grid, bytes_, *grid, *grid, out=twice)
    method.outputs = [method.kernel(q + "dequantize_per_tensor.out", twice, *grid, 1, None, out=z)]
    assert twite.load(program(method)).run([2, 1])["output"].tolist() == [[-32, 32], [15, 20]]


def test_all_that_is_unsupported_is_named_at_once():
    method = linear()
    x, y = method.inputs[0], method.tensor((2, 3))
    method.delegate("VulkanBackend", x, y)
    method.delegate("CoreMLBackend", x, y)
    method.kernel("llama::sdpa_with_kv_cache.out", x, out=y)
    method.kernel("aten::_fft_r2c.out", x, out=y)
    method.kernel("aten::neg.out", x, out=method.tensor((2, 3), "complex64"))
    with pytest.raises(twite.UnsupportedError) as caught:
        twite.load(program(method))
    for part in [
        "VulkanBackend (1 node): a delegate",
        "CoreMLBackend",
        "llama::sdpa_with_kv_cache.out (1 node): a custom operator",
        "aten::_fft_r2c.out (1 node): the operator is not implemented",
        "aten::neg.out (1 node): a complex",
        "to_edge(program).to_executorch()",
    ]:
        assert part in str(caught.value)


def test_weights_that_are_stored_once_still_train_apart():
    method = Method()
    first, second = method.constant(WEIGHT[:3]), method.constant(WEIGHT[:3])
    y = method.input((2, 3))
    for weight in first, second:
        y = method.kernel("aten::mm.out", y, weight, out=method.tensor((2, 3)))
    method.outputs = [y]
    x, target, w = noise((2, 3)), noise((2, 3), 5), WEIGHT[:3]
    found = twite.Trainer(twite.load(program(method)), loss="mse").gradients(x, target)
    slope = 2 * (x @ w @ w - target) / target.size
    assert list(found) == ["linear0.weight", "linear1.weight"]
    assert_allclose(found["linear0.weight"], x.T @ slope @ w.T, atol=1e-5)
    assert_allclose(found["linear1.weight"], (x @ w).T @ slope, atol=1e-5)


# ---- Data files


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.pte").write_bytes(program(linear(external=True)))
    return tmp_path / "net.pte"


@pytest.mark.parametrize("name", ["net.ptd", "_default_external_constant.ptd"])
def test_a_data_file_is_found_beside_the_program(net, name):
    net.with_name(name).write_bytes(data_file(weight=WEIGHT, bias=BIAS))
    assert_is_linear(twite.load(net))


def test_a_data_file_of_another_name_goes_in_place_of_the_folder(net):
    net.with_name("base.ptd").write_bytes(data_file(weight=WEIGHT, bias=BIAS))
    assert_is_linear(twite.load(net.read_bytes(), data_folder=net.with_name("base.ptd")))


def test_a_missing_or_foreign_data_file_is_named(net, shell):
    data = net.with_suffix(".ptd")
    with pytest.raises(twite.FileError, match=r'(?s)"weight" and 1 more .*"net.ptd"'):
        twite.load(net)
    assert "forward" in shell("inspect", net).stdout
    for content, error, message in [
        (data_file(weight=WEIGHT), twite.FileError, r'(?s)"bias" .*net.ptd" lacks it'),
        (
            data_file(weight=WEIGHT.T, bias=BIAS),
            twite.InvalidModelError,
            r"\[4, 3\], but .*\[3, 4\]",
        ),
        (data_file(weight=WEIGHT, bias=BIAS)[:-1], twite.InvalidModelError, "net.ptd.* truncated"),
        (b"<html>", twite.InvalidModelError, "not an ExecuTorch data file"),
    ]:
        data.write_bytes(content)
        with pytest.raises(error, match=message):
            twite.load(net)


def test_a_data_file_alone_says_what_it_is():
    with pytest.raises(twite.UnsupportedError, match=r"data file \(.ptd\).*open the .pte"):
        twite.load(data_file(weight=WEIGHT))


# ---- Damage


def try_to_run(file, **options):
    """Says whether it ran. Any error but Twite's own fails the test."""
    try:
        model = twite.load(file, threads=1, **options)
        shapes = {
            spec.name: ([2 if isinstance(size, str) else size for size in spec.shape], spec.dtype)
            for spec in model.inputs
            if not spec.optional
        }
        if all(np.prod(shape, dtype=float) < 1e5 for shape, _ in shapes.values()):
            model.run({name: np.ones(*spec) for name, spec in shapes.items()})
    except twite.InternalError:
        raise
    except twite.Error:
        return False
    return True


def test_a_truncated_file_is_an_error():
    file = program(linear())
    assert try_to_run(file)
    assert not any(try_to_run(file[:size]) for size in range(len(file)))


@pytest.mark.parametrize("method", [linear(8, bounded=True), branching()], ids=["linear", "scan"])
def test_no_changed_byte_does_worse_than_an_error(method):
    file, ran = program(method), []
    for place in range(len(file)):
        for change in 1, 255:
            damaged = bytearray(file)
            damaged[place] ^= change
            ran.append(try_to_run(bytes(damaged)))
    assert 0 < sum(ran) < len(ran)


# ---- Files from ExecuTorch's own exporter


@pytest.mark.parametrize("name", ["next_app.pte", "next_app.xnnpack.pte"])
def test_the_transformer_takes_its_dict_at_any_length(name):
    model, original = twite.load(EXAMPLES / name), twite.load(EXAMPLES / "next_app.pt2")
    rng = np.random.default_rng(0)
    for steps, batch in (5, 1), (1, 1), (32, 7), (2, 256):
        context = {
            "len": rng.integers(1, steps + 1, batch),
            "time": rng.integers(0, 24, (steps, batch)),
        }
        inputs = {"src": rng.integers(0, 8, (steps, batch)), "context": context}
        assert_allclose(model.run(inputs)["logits"], original.run(inputs)["logits"], atol=1e-4)
    model.run(inputs | {"context.device": "cpu"})  # The file has None for it.
    with pytest.raises(twite.InvalidInputError, match="expected None"):
        model.run(inputs | {"context.device": np.ones(2)})
    with pytest.raises(twite.InvalidInputError, match=r'"src": expected .* is 33, .* 0 to 32'):
        model.run(inputs | {"src": np.zeros((33, 256), np.int64)})


@pytest.fixture
def published(shared):
    return shared / "data/models/pte"


def test_inspect_shows_the_methods_of_each_published_file(published, shell):
    methods = {
        path.stem: json.loads(shell("inspect", path, "--json").stdout)["signatures"]
        for path in published.glob("*.pte")
    }
    assert methods.pop("stories260k_qnn")[:3] == ["kv_forward", "prefill_forward", "get_ar_len"]
    assert methods["etnp_multi"] == ["double", "forward"]
    assert len(methods) == 12 and all("forward" in names for names in methods.values())


@pytest.mark.parametrize(
    ("name", "part"), [("stories260k_qnn", "QnnBackend"), ("kws_arduino", "cortex_m::pad.out")]
)
def test_a_published_file_for_other_hardware_is_refused_by_name(published, name, part):
    with pytest.raises(twite.UnsupportedError, match=part):
        twite.load(published / f"{name}.pte")


# What ExecuTorch 1.4 answers, or the first few of it. It no longer loads the last two files, which
# take a mean, and compute 3x + 2.
ANSWERS = [
    ("add", "forward", [[-2]]),
    ("etnp_add", "forward", [[-2, -1, 0]]),
    ("etnp_const_methods", "forward", [[-0.5, 0, 0.5]]),
    ("etnp_const_methods", "get_scalar", [[128]]),
    ("etnp_const_methods", "get_double", [[2.5]]),
    ("etnp_const_methods", "get_bool", [[True]]),
    ("etnp_const_methods", "get_tensor", [[1, 2, 3]]),
    ("etnp_dtypes", "forward", [[-2], [-1]]),
    ("etnp_dynamic", "forward", [[-3, -2]]),
    ("etnp_multi", "double", [[-0.5, 0]]),
    ("etnp_quantized", "forward", [[-0.5338436, -0.5338436, 0.2723692, -0.1361846]]),
    ("add_2024_01", "forward", [[-1.25]]),
    ("linear_no_constant_segment", "forward", [[-2.5, -1, 0.5, 2]]),
]


@pytest.mark.parametrize(("name", "method", "expected"), ANSWERS)
def test_a_published_file_gives_the_right_values(published, name, method, expected):
    model, inputs = twite.load(published / f"{name}.pte", signature=method), {}
    for place, spec in enumerate(model.inputs):
        shape = [2 if isinstance(size, str) else size for size in spec.shape]
        ramp = np.arange(np.prod(shape)).reshape(shape) / 2 + place - 1.5
        inputs[spec.name] = ramp.astype(spec.dtype)
    for found, wanted in zip(model.run(inputs).values(), expected, strict=True):
        assert_allclose(found.ravel()[:4], wanted, 1e-6)


def test_a_data_file_has_the_layout_of_early_2025(published, tmp_path):
    for ending in "pte", "ptd":
        shutil.copy(published / f"linear_external.{ending}", tmp_path / f"a.b.{ending}")
    stored = np.fromfile(tmp_path / "a.b.ptd", np.float32, offset=0x110)
    x = noise((3, 3))
    expected = x @ stored[:9].reshape(3, 3).T + stored[12:15]
    assert_allclose(twite.load(tmp_path / "a.b.pte").run(x)["output"], expected, atol=1e-6)


def test_a_published_training_graph_gives_its_gradients(published):
    x, label = noise((1, 2)), 1
    outputs = twite.load(published / "xor_training.pte").run({"arg0": x, "arg1": [label]})
    loss, _, *gradients, first, first_bias, second, second_bias = outputs.values()
    hidden = 1 / (1 + np.exp(-(x @ first.T + first_bias)))
    odds = np.exp(hidden @ second.T + second_bias)
    slope = odds / odds.sum() - np.eye(2)[label]
    assert_allclose(loss, -np.log(odds[0, label] / odds.sum()), 1e-5)
    assert_allclose(gradients[0], (slope @ second * hidden * (1 - hidden)).T @ x, atol=1e-6)
    assert_allclose(gradients[2], slope.T @ hidden, atol=1e-6)
