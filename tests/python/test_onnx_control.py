"""Branches, loops, functions and sequences."""

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import assert_agrees, ints, parse

ZERO = np.float32(0)


def test_branches_capture_different_values_and_give_different_sizes(save):
    model = parse(
        """(float[n] a, float[m] b) => (z) {
            sum = ReduceSum<keepdims = 0>(a)
            positive = Greater(sum, zero)
            y = If(positive) <
                then_branch = yes () => (twice) { twice = Concat<axis = 0>(a, a) },
                else_branch = no () => (kept) {
                    mask = Greater(b, sum)
                    kept = Compress(b, mask)
                }>
            z = Mul(y, sum)
        }""",
        zero=ZERO,
    )
    a, b = np.float32([0.25, 0.5]), noise(9)
    results = assert_agrees(save(model), (a, b), (-a, b), (-a, b - 9), (a[:1], b))
    assert [len(z) for (z,) in results] == [4, 7, 0, 2]


def test_a_branch_on_a_size_may_change_the_rank(save):
    model = parse(
        """(float[n, m] x) => (y) {
            width = Shape<start = 1>(x)
            thin = Equal(width, one)
            y = If(thin) <
                then_branch = yes () => (a) { a = Squeeze(x, one) },
                else_branch = no () => (b) { b = Identity(x) }>
        }""",
        one=ints(1),
    )
    assert_agrees(save(model), [noise((3, 1))], [noise((3, 2))], [noise((2, 1))])


def test_a_branch_on_data_that_changes_the_rank_is_refused(save):
    model = parse(
        """(float[100] x) => (y) {
            sum = ReduceSum<keepdims = 0>(x)
            positive = Greater(sum, zero)
            [choose] y = If(positive) <
                then_branch = yes () => (a) { a = Identity(sum) },
                else_branch = no () => (b) { b = Identity(x) }>
        }""",
        zero=ZERO,
    )
    with pytest.raises(twite.UnsupportedError, match=r"choose.*rank"):
        twite.load(save(model))


def test_a_loop_grows_a_carried_value_from_nothing(save):
    model = parse(
        """(float[n, 3] x) => (kept, sums) {
            count = Shape<end = 1>(x)
            kept, sums = Loop(count, go, nothing) <
                body = trip (int64 i, bool on, float[k] so_far) => (on_out, longer, sum) {
                    on_out = Identity(on)
                    row = Gather(x, i)
                    mask = Greater(row, zero)
                    some = Compress(row, mask)
                    longer = Concat<axis = 0>(so_far, some)
                    sum = ReduceSum(longer)
                }>
        }""",
        go=True,
        nothing=np.float32([]),
        zero=ZERO,
    )
    assert_agrees(save(model), [noise((6, 3))], [-abs(noise((2, 3)))], [noise((11, 3))])


def test_a_while_loop_makes_as_many_trips_as_the_data_says(save):
    model = parse(
        """(float[n] x) => (last, all) {
            top = ReduceMax<keepdims = 0>(x)
            go = Greater(top, one)
            last, all = Loop("", go, x) <
                body = trip (int64 i, bool on, float[n] now) => (bool more, half, float[n] item) {
                    half = Div(now, two)
                    item = Identity(now)
                    largest = ReduceMax<keepdims = 0>(half)
                    more = Greater(largest, one)
                }>
        }""",
        one=np.float32(1),
        two=np.float32(2),
    )
    path = save(model)
    results = assert_agrees(path, [np.float32([3, 20])], [np.float32([1.5, 0, 1])])
    assert [len(items) for _, items in results] == [5, 1]
    # ONNX Runtime forgets the items' size when there are none.
    assert twite.load(path).run(np.float32([0, 1]))["all"].shape == (0, 2)


def test_nested_regions_see_every_enclosing_scope(save):
    model = parse(
        """(float[n, 4] x) => (y) {
            rows = Shape<end = 1>(x)
            y = Loop(rows, go, start) <
                body = outer (int64 i, bool on, float[4] total) => (on_out, next) {
                    on_out = Identity(on)
                    row = Gather(x, i)
                    next = Loop(i, go, total) <
                        body = inner (int64 j, bool on2, float[4] part) => (on2_out, more) {
                            on2_out = Identity(on2)
                            first = Gather(row, origin)
                            positive = Greater(first, zero)
                            more = If(positive) <
                                then_branch = yes () => (a) {
                                    earlier = Gather(x, j)
                                    a = Add(part, earlier)
                                },
                                else_branch = no () => (b) { b = MatMul(part, weights) }>
                        }>
                }>
        }""",
        go=True,
        start=noise(4, 1),
        origin=np.int64(0),
        zero=ZERO,
        weights=noise((4, 4), 2) / 2,
    )
    assert_agrees(save(model), [noise((5, 4))], [noise((1, 4))], [noise((3, 4), 5)])


def test_a_carried_size_that_only_follows_another(save):
    model = parse(
        """(float[n] x, int64 trips) => (a, b) {
            a, b = Loop(trips, go, x, x) <
                body = trip (int64 i, bool on, float[p] u, float[q] v) => (on_out, u2, v2) {
                    on_out = Identity(on)
                    u2 = Concat<axis = 0>(u, x)
                    v2 = Neg(u)
                }>
        }""",
        go=True,
    )
    assert_agrees(save(model), (noise(2), 3), (noise(3), 0), (noise(1), 1))


def test_what_a_loop_only_hands_on_stays_a_constant(save):
    model = parse(
        """(float[n, 4] x, int64 trips) => (same_axes, y, same_weights, sums) {
            same_axes, y, same_weights, sums = Loop(trips, go, axes, x, weights) <
                body = trip (int64 i, bool on, int64[1] a, float[n, 4] v, float[4, 4] w)
                        => (on_out, a_out, next, w_out, sum) {
                    on_out = Identity(on)
                    a_copy = Identity(a)
                    a_out = Identity(a_copy)
                    w_out = Identity(w)
                    next = MatMul(v, w)
                    sum = ReduceSum<keepdims = 0>(next, a)
                }>
        }""",
        go=True,
        axes=ints(1),
        weights=noise((4, 4), 1) / 2,
    )
    assert_agrees(save(model), (noise((3, 4)), 2), (noise((1, 4)), 4))


def test_an_endless_loop_times_out(save):
    model = parse("""(float[n] x) => (y) {
        y = Loop("", "", x) <body = trip (int64 i, bool on, float[n] v) => (on, w) { w = Neg(v) }>
    }""")
    twite.set_limit("loop_trips", 2**63 - 1)
    try:
        with pytest.raises(twite.TimedOutError):
            twite.load(save(model)).run(noise(3), timeout=0.05)
    finally:
        twite.set_limit("loop_trips", 0)


def test_scan_along_other_axes_and_backwards(save):
    model = parse(
        """(float[2, t] a, float[t, 2] b) => (last, ahead, behind) {
            last, ahead, behind = Scan(start, a, b) <
                num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
                scan_output_axes = [-1, 0], scan_output_directions = [0, 1],
                body = step (float[2] state, float[2] u, float[2] v)
                        => (float[2] next, float[2] scaled, float[2] negated) {
                    scaled = Mul(state, u)
                    next = Add(scaled, v)
                    negated = Neg(next)
                }>
        }""",
        start=noise(2, 2),
    )
    assert_agrees(save(model), *((noise((2, t)), noise((t, 2), 1)) for t in (5, 1, 8)))


def test_functions_pass_attributes_into_calls_and_branches(save):
    model = parse("""(float[n] x) => (y, z) {
            y = local.Twice<slope = 0.5>(x)
            z = local.Twice<slope = 3.0>(y)
        }
        <domain: "local", opset_import: ["": 20, "local": 1]>
        Twice <slope> (x) => (z) {
            y = local.Leak<alpha: float = @slope>(x)
            z = local.Leak<alpha = 0.25>(y)
        }
        <domain: "local", opset_import: ["": 20]>
        Leak <alpha> (x) => (y) {
            sum = ReduceSum<keepdims = 0>(x)
            zero = Constant<value_float = 0.0>()
            positive = Greater(sum, zero)
            y = If(positive) <
                then_branch = yes () => (a) { a = LeakyRelu<alpha: float = @alpha>(x) },
                else_branch = no () => (b) { b = Neg(x) }>
        }""")
    assert_agrees(save(model), [np.float32([3, -2, 1])], [np.float32([-3, 1])])


def test_sequences_of_known_length(save):
    model = parse(
        """(float[a, 2] x, float[b, 2] y) => (joined, last, length, stacked) {
            both = Concat<axis = 0>(x, y)
            a = Shape<end = 1>(x)
            b = Shape<end = 1>(y)
            sizes = Concat<axis = 0>(b, a)
            pieces = SplitToSequence(both, sizes)
            same = Identity(pieces)
            more = SequenceInsert(same, y, back)
            fewer = SequenceErase(more, front)
            joined = ConcatFromSequence<axis = 0>(fewer)
            last = SequenceAt(more, back)
            length = SequenceLength(more)
            columns = SplitToSequence<axis = 1, keepdims = 0>(x)
            stacked = ConcatFromSequence<axis = 0, new_axis = 1>(columns)
        }""",
        back=np.int64(-1),
        front=np.int64(0),
    )
    assert_agrees(save(model), (noise((3, 2)), noise((5, 2), 1)), (noise((4, 2)), noise((1, 2), 1)))


LIST_LOOP = """(float[n, 2] x) => (y) {{
    chunks = SplitToSequence(x, two)
    count = {count}
    nothing = SequenceEmpty()
    all = Loop(count, go, nothing) <
        body = trip (int64 i, bool on, seq(float[k, 2]) list) => (on_out, longer) {{
            on_out = Identity(on)
            chunk = SequenceAt(chunks, i)
            soft = Softmax<axis = 0>(chunk)
            longer = SequenceInsert(list, soft)
        }}>
    y = ConcatFromSequence<axis = 0>(all)
}}"""


def test_a_loop_over_a_sequence_whose_length_follows_a_size(save):
    model = parse(LIST_LOOP.format(count="SequenceLength(chunks)"), two=np.int64(2), go=True)
    assert_agrees(save(model), [noise((5, 2))], [noise((2, 2))], [noise((8, 2))])


def test_a_sequence_whose_length_follows_the_data_is_refused(save):
    count = "Size(places)\n places = NonZero(x)"
    path = save(parse(LIST_LOOP.format(count=count), two=np.int64(2), go=True))
    with pytest.raises(twite.UnsupportedError, match="sequence depends on the data"):
        twite.load(path).run(noise((4, 2)))


@pytest.mark.parametrize("length", [50_000, 1 << 30])
def test_a_small_file_cannot_expand_without_limit_through_sequences(save, length):
    model = parse(f"""(float[{length}] x) => (y) {{
        list = SplitToSequence(x)
        last = Loop("", "", list) <
            body = trip (int64 i, bool on, seq(float[k]) a)
                => (on, b) {{ b = SequenceInsert(a, x) }}>
        y = SequenceLength(last)
    }}""")
    with pytest.raises(twite.LimitExceededError, match="expands to more than"):
        twite.load(save(model))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("Shape(list)", "is a sequence, but must be a tensor"),
        ("SequenceLength(x)", "must be a sequence"),
        ("SequenceAt(list, two)", "a sequence of 2 has no position 2"),
    ],
)
def test_a_misused_sequence_is_an_error(save, use, message):
    text = f"(float[3] x) => (y) {{ list = SequenceConstruct(x, x)\n y = {use} }}"
    with pytest.raises(twite.InvalidModelError, match=message):
        twite.load(save(parse(text, two=np.int64(2))))
