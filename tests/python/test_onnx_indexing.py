"""Indexing, selection and quantization, with sizes that change and results that may be empty."""

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import BACKENDS, assert_agrees, ints, parse


def indices(shape, limits):
    """Negative ones too."""
    return np.random.default_rng(1).integers(-np.asarray(limits), limits, shape)


@pytest.mark.parametrize(("batch_dims", "length"), [(0, 1), (0, 2), (0, 4), (1, 2), (2, 1)])
def test_gather_nd(save, batch_dims, length):
    model = parse(f"""(float[a, b, c, d] x, int64[e, f, {length}] i) => (y)
        {{ y = GatherND<batch_dims = {batch_dims}>(x, i) }}""")
    cases = [
        (noise(shape), indices((*shape[:2], length), shape[batch_dims:][:length]))
        for shape in [(2, 3, 4, 5), (3, 1, 2, 7)]
    ]
    assert_agrees(save(model), *cases)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatter_nd(save, reduction):
    model = parse(f"""(float[a, b, 3] x, int64[n, 2] i, float[n, 3] u) => (y)
        {{ y = ScatterND<reduction = "{reduction}">(x, i, u) }}""")
    places = ints([0, -1], [-1, 0], [1, 1], [0, -1])[: 3 if reduction == "none" else 4]
    assert_agrees(
        save(model),
        (noise((3, 4, 3)), places, noise((len(places), 3), 1)),
        (noise((2, 2, 3)), places[:0], noise((0, 3))),
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("place", [(0, 4), (1, -5), (3, 0)])
def test_an_index_outside_its_own_axis_is_an_error(save, backend, place):
    model = parse("(float[3, 4] x, int64[n, 2] i) => (y) { [pick] y = GatherND(x, i) }")
    with pytest.raises(twite.InvalidInputError, match="pick"):
        twite.load(save(model), backend=backend).run({"x": noise((3, 4)), "i": ints(place)})


def test_elements_are_gathered_and_scattered_by_smaller_indices(save):
    model = parse("""(float[a, b, c] x, int64[d, e, f] i) => (y, z) {
        y = GatherElements<axis = 1>(x, i)
        z = ScatterElements<axis = 1, reduction = "add">(x, i, y)
    }""")
    assert_agrees(
        save(model),
        (noise((3, 4, 5)), indices((2, 3, 4), 4)),
        (noise((1, 2, 1)), indices((1, 2, 1), 2)),
    )


def test_one_hot_with_a_depth_from_the_data(save):
    model = parse(
        """(int64[n, m] i) => (y) {
            depth = ReduceMax<keepdims = 0>(i)
            y = OneHot<axis = 1>(i, depth, values)
        }""",
        values=np.float32([-1, 2]),
    )
    assert_agrees(save(model), [ints([0, 3, -1], [-4, 2, -3])], [ints([5], [1])])


@pytest.mark.parametrize("upper", [0, 1])
def test_trilu(save, upper):
    model = parse(f"(float[2, h, w] x, int64 k) => (y) {{ y = Trilu<upper = {upper}>(x, k) }}")
    assert_agrees(save(model), (noise((2, 3, 5)), 1), (noise((2, 6, 2)), -2), (noise((2, 0, 2)), 0))


def test_reverse_sequence(save):
    model = parse("(float[t, b, 2] x, int64[b] n) => (y) { y = ReverseSequence(x, n) }")
    assert_agrees(save(model), (noise((5, 3, 2)), ints(5, 0, 2)), (noise((1, 1, 2)), ints(1)))


def test_non_zero_and_compress_down_to_nothing(save):
    model = parse(
        """(float[a, b, c] x) => (places, flat, rows) {
            mask = Greater(x, one)
            places = NonZero(mask)
            line = Reshape(mask, all)
            flat = Compress(x, line)
            tops = ReduceMax<keepdims = 0>(x, others)
            chosen = Greater(tops, one)
            rows = Compress<axis = 1>(x, chosen)
        }""",
        one=np.float32(1),
        all=ints(-1),
        others=ints(0, 2),
    )
    cases = [noise((3, 9, 2)), noise((2, 2, 2)) * 0, noise((1, 40, 3)), noise((1, 1, 1)) + 9]
    results = assert_agrees(save(model), *([x] for x in cases))
    assert [places.size > 0 for places, _, _ in results] == [True, False, True, True]


@pytest.mark.parametrize("attributes", ["sorted = 1", "sorted = 0", "sorted = 0, axis = 1"])
def test_unique(save, attributes):
    model = parse(f"""(int64[a, b] x) => (y, first, inverse, counts)
        {{ y, first, inverse, counts = Unique<{attributes}>(x) }}""")
    cases = [indices((2, 30), 2), indices((3, 1), 9), np.ones((2, 4), np.int64), indices((2, 0), 1)]
    assert_agrees(save(model), *([x] for x in cases))


@pytest.mark.parametrize("centred", [0, 1])
def test_a_detectors_post_processing(save, centred):
    model = parse(
        f"""(float[n, 4] boxes, float[n] scores) => (kept, best) {{
            sure = Greater(scores, least)
            places = NonZero(sure)
            candidates = Squeeze(places, first)
            sure_scores = Gather(scores, candidates)
            count = Shape(sure_scores)
            k = Min(count, most)
            top, order = TopK(sure_scores, k)
            chosen = Gather(candidates, order)
            top_boxes = Gather(boxes, chosen)
            batch_boxes = Unsqueeze(top_boxes, first)
            batch_scores = Unsqueeze(top, first_two)
            rows = NonMaxSuppression<center_point_box = {centred}>(
                batch_boxes, batch_scores, most, overlap)
            survivors = Gather<axis = 1>(rows, two)
            kept = Gather(top_boxes, survivors)
            best = Gather(top, survivors)
        }}""",
        least=np.float32(0.5),
        first=ints(0),
        first_two=ints(0, 1),
        most=ints(30),
        overlap=np.float32(0.2),
        two=np.int64(2),
    )
    cases = [(abs(noise((n, 4))), noise(n, 1) + lift) for n, lift in [(200, 0), (9, -9), (20, 0)]]
    many, none, few = (len(best) for _, best in assert_agrees(save(model), *cases))
    assert none == 0 < few < many < 30


def test_top_k_with_k_from_the_data(save):
    model = parse(
        """(float[n, 3] x) => (values, places) {
            top = ArgMax<axis = 0, keepdims = 0>(x)
            k = Gather(top, first)
            values, places = TopK<axis = 0, largest = 0>(x, k)
        }""",
        first=ints(0),
    )
    assert_agrees(save(model), [noise((50, 3))], [noise((30, 3), 2)], [noise((1, 3))])


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [("axis = 0", ()), ("axis = -1", (7,)), ("axis = 1, block_size = 3", (2, 3))],
)
def test_quantization_by_tensor_axis_and_block(save, attributes, shape):
    model = parse(
        f"""(float[n, 7] x) => (q, y) {{
            q = QuantizeLinear<{attributes}>(x, scale, zero)
            y = DequantizeLinear<{attributes}>(q, scale, zero)
        }}""",
        opset=21,
        scale=np.asarray(abs(noise(shape)) / 64 + 0.005, np.float32),
        zero=indices(shape, 20).astype(np.int8),
    )
    assert_agrees(save(model), [noise((2, 7), 3)])
