"""Reshaping, slicing and padding, with sizes that change from call to call."""

import itertools

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import BACKENDS, assert_agrees, ints, parse

IMAGES = [(noise(shape),) for shape in [(1, 4, 6, 8), (2, 4, 12, 2), (3, 4, 2, 4)]]
LARGEST = 2**63 - 1


def assert_general(path):
    """One import serves all sizes. Otherwise nothing would be compiled before the first call."""
    assert twite.load(path).placement.steps


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Slice<starts = [1, -3], ends = [1000, -1], axes = [3, 1]>(x)"),
        (9, "y = Slice<starts = [0, 1], ends = [2147483647, 3]>(x)"),
        (7, "y = Pad<pads = [0, 0, 1, 2, 0, 1, 0, -1], value = 1.5>(x)"),
        (7, 'y = Pad<pads = [0, 0, 1, 1, 0, 0, 1, 0], mode = "reflect">(x)'),
        (10, 'y = Pad<pads = [0, 0, 3, 0, 0, 0, 0, 2], mode = "edge">(x)'),
        (7, "a, y = Split<axis = 1, split = [1, 3]>(x)"),
        (11, "a, y = Split<axis = -1>(x)"),
        (18, "a, y = Split<axis = 2, num_outputs = 2>(x)"),
        (7, "a = Unsqueeze<axes = [4, 0]>(x) b = Squeeze<axes = [0]>(a) y = Neg(b)"),
        (7, "a = Flatten<axis = 3>(x) y = Transpose(a)"),
        (7, "y = DepthToSpace<blocksize = 2>(x)"),
        (13, 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'),
        (7, "y = SpaceToDepth<blocksize = 2>(x)"),
        (13, "r = Constant<value_ints = [2, 1, 3, 1]>() y = Tile(x, r)"),
        (13, "s = Shape(x) m = ReduceMax<axes = [2]>(x) y = Expand(m, s)"),
        (
            13,
            "s = Shape(x) z = ConstantOfShape<value = float[1] {2}>(s) y = Concat<axis = 2>(x, z)",
        ),
        (13, "s = Constant<value_ints = [0, 2, -1]>() a = Reshape(x, s) y = Neg(a)"),
        (18, "s = Constant<value_ints = [5, 3]>() y = CenterCropPad<axes = [3, 2]>(x, s)"),
    ],
)
def test_one_import_serves_all_sizes(save, opset, body):
    path = save(parse(f"(float[n, 4, h, w] x) => (y) {{ {body} }}", opset))
    assert_agrees(path, *IMAGES)
    assert_general(path)


def test_channel_shuffle_leaves_no_arithmetic_on_shapes(save):
    model = parse(
        """(float[n, 4, h, w] x) => (y) {
            batch = Shape<end = 1>(x)
            channels = Shape<start = 1, end = 2>(x)
            area = Shape<start = 2>(x)
            half = Div(channels, two)
            grouped = Concat<axis = 0>(batch, two, half, area)
            a = Reshape(x, grouped)
            b = Transpose<perm = [0, 2, 1, 3, 4]>(a)
            merged = Concat<axis = 0>(batch, rest, area)
            y = Reshape(b, merged)
        }""",
        two=ints(2),
        rest=ints(-1),
    )
    path = save(model)
    assert_agrees(path, *IMAGES)
    loaded = twite.load(path)
    assert loaded.outputs[0].shape == ("n", 4, "h", "w")
    assert len(loaded.placement.steps) == 1


def test_a_size_that_went_through_floats(save):
    model = parse(
        """(float[n, 4, h, w] x) => (y, r) {
            s = Shape<start = 3>(x)
            f = Cast<to = 1>(s)
            g = Mul(f, share)
            e = Cast<to = 7>(g)
            y = Slice(x, zero, e, axis)
            limit = Squeeze(f)
            r = Range(share, limit, share)
        }""",
        share=np.float32(0.75),
        zero=ints(0),
        axis=ints(3),
    )
    assert_agrees(save(model), *IMAGES)


@pytest.mark.parametrize("step", [1, 2, -1, -3, LARGEST, -LARGEST])
def test_slice_clamps_as_the_specification_says(step):
    ends = [0, 2, 5, -1, -4, 10**7, LARGEST, -LARGEST - 1]
    for start, end in itertools.product(ends, ends):
        model = parse(
            "(float[n] x) => (y) { y = Slice(x, start, end, axis, step) }",
            **{"start": ints(start), "end": ints(end), "axis": ints(0), "step": ints(step)},
        )
        loaded = twite.load(model.SerializeToString(), threads=1)
        for size in (0, 1, 3, 7):
            x = noise(size)
            # Going backwards from before the start, ONNX takes the first element, and NumPy none.
            first = max(start, -size) if size else start
            np.testing.assert_array_equal(loaded.run(x)["y"], x[first:end:step], strict=True)


# `k` is two numbers that only the run can tell, since they are taken from a large input.
FROM_DATA = "(float[6, 4] x, int64[100] data) => (y) {{ k = Slice(data, zero, two) {} }}"


@pytest.mark.parametrize(
    ("body", "cases"),
    [
        ("y = Reshape(x, k)", [(3, 8), (-1, 2), (0, -1), (0, 4)]),
        ("y = Slice(x, k, ends)", [(0, 1), (-2, -LARGEST), (LARGEST, 2)]),
        ("y = Slice(x, starts, k)", [(3, -1), (LARGEST, 0)]),
        ('y = Pad(x, k, "", one)', [(1, 2), (-1, 3), (0, -2)]),
        ("y = Tile(x, k)", [(1, 2), (3, 1)]),
        ("y = ConstantOfShape(k)", [(1, 2), (0, 3)]),
        ("a = Gather(k, first) b = Gather(k, second) y = Range(a, b, back)", [(7, -2), (1, 5)]),
    ],
)
def test_sizes_that_depend_on_data(save, body, cases):
    weights = {"zero": ints(0), "one": ints(1), "two": ints(2), "starts": ints(1, 0)}
    weights |= {"ends": ints(5, 3), "first": 0, "second": 1, "back": -2}
    path = save(parse(FROM_DATA.format(body), **weights))
    assert_agrees(path, *[(noise((6, 4)), np.resize(ints(*case), 100)) for case in cases])
    assert_general(path)


def test_squeeze_without_axes_follows_the_call(save):
    path = save(parse("(float[a, b, 1] x) => (y) { y = Squeeze(x) }"))
    assert_agrees(path, (noise((2, 3, 1)),), (noise((1, 3, 1)),), (noise((1, 1, 1)),))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_a_pad_may_be_longer_than_its_axis(mode, backend):
    model = parse(
        f'(float[h, w] x) => (y) {{ y = Pad<mode = "{mode}">(x, pads) }}', pads=ints(7, -1, 0, 9)
    )
    x = noise((3, 5))
    result = twite.load(model.SerializeToString(), backend=backend).run(x)["y"]
    np.testing.assert_array_equal(result, np.pad(x[:, 1:], [(7, 0), (0, 9)], mode))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("s = Constant<value_ints = [-1, -1]>() y = Reshape(x, s)", "-1 twice"),
        ("s = Constant<value_ints = [5, -1]>() y = Reshape(x, s)", "number of elements"),
        ("s = Constant<value_ints = [0, 0, 0]>() y = Reshape(x, s)", "copies axis 2"),
        ("y = Transpose<perm = [0, 0]>(x)", "not a permutation"),
        ("y = Concat(x, x)", "axis is missing"),
        ("y = Flatten<axis = 3>(x)", "no axis 3"),
        ("y = Unsqueeze(x)", "axes are missing"),
        ("s = Constant<value_ints = [1, 2]>() y, z = Split<axis = 1>(x, s)", "do not add up"),
        ("s = Constant<value_ints = [1, 1]>() y = Slice(x, s, s, s)", "given twice"),
        ("s = Constant<value_ints = [0]>() y = Slice(x, s, s, s, s)", "step is 0"),
        ("s = Constant<value_ints = [1, 1]>() y = Pad(x, s)", "2 pads for 2 axes"),
        ("s = Constant<value_int = 0>() y = Range(s, s, s)", "step is 0"),
        ('y = Einsum<equation = "ij->ik">(x)', "no input has"),
        ('y = Einsum<equation = "ijk">(x)', "does not fit"),
        ("y = MatMul(x, x)", "inner sizes differ"),
    ],
)
def test_a_node_that_breaks_the_specification_is_named(body, words):
    model = parse(f"(float[3, 4] x) => (y) {{ {body} }}")
    with pytest.raises(twite.InvalidModelError, match=f'node "y" .*{words}'):
        twite.load(model.SerializeToString())


@pytest.mark.parametrize(
    "body",
    [
        "y = Range(zero, size, one)",
        "t = Div(size, two) c = Ceil(t) y = Range(one, c, two)",
        "t = Mul(size, more) f = Floor(t) i = Cast<to = 7>(f) u = Unsqueeze(i, first)"
        " y = ConstantOfShape(u)",
        "t = Mul(size, more) a = Add(t, one) i = Cast<to = 7>(a) u = Unsqueeze(i, first)"
        " y = Expand(one, u)",
    ],
)
def test_sizes_that_are_computed_in_floats(save, body):
    numbers = {"zero": 0, "one": 1, "two": 2, "more": 1.25}
    weights = {name: np.float32(value) for name, value in numbers.items()}
    text = f"""(float[n, h] x) => (y) {{
        s = Shape(x) all = Cast<to = 1>(s) size = Gather(all, second) {body} }}"""
    path = save(parse(text, first=ints(0), second=np.int64(1), **weights))
    assert_general(path)
    assert_agrees(path, *[(noise((2, height)),) for height in (1, 2, 7, 12)])


def test_placeholders_for_names_do_not_tie_sizes_together(save):
    model = parse("(float[n, 4, h, w] x) => (y) { y = Relu(x) }")
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = "?"
    path = save(model)
    assert twite.load(path).outputs[0].shape == ("x_0", 4, "x_2", "x_3")
    assert_agrees(path, *IMAGES)


@pytest.mark.parametrize("order", ["x, both", "both, x"])
def test_a_size_broadcasts_against_a_sum_that_includes_it(save, order):
    model = parse(
        f"(float[n] x, float[m] z) => (y){{ both = Concat<axis = 0>(x, z)  y = Sub({order}) }}"
    )
    assert_agrees(save(model), (noise((1,)), noise((3,))), (noise((4,)), noise((0,))))
