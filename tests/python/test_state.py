"""State, against ONNX Runtime with the caches passed by hand."""

import numpy as np
import onnxruntime
import pytest
import twite
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

from builders import make_model, node, value

RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "table": RANDOM.standard_normal((10, 8), np.float32),
    "heads": np.array([0, 0, 2, 4]),
}
NAMES = ("past_key_values.0.key", "present.0.key")


def decoder(past=NAMES[0], present=NAMES[1]):
    """One layer of attention, whose cache serves as both the keys and the values."""
    nodes = [
        node("Gather", ["table", "ids"], ["embedded"], name="embed"),
        node("Reshape", ["embedded", "heads"], ["split"]),
        node("Transpose", ["split"], ["new"], perm=[0, 2, 1, 3]),
        node("Concat", [past, "new"], [present], axis=2),
        node("Transpose", [present], ["keys"], perm=[0, 1, 3, 2]),
        node("MatMul", ["new", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["shares"], axis=-1),
        node("MatMul", ["shares", present], ["y"]),
    ]
    inputs = [value("ids", ["batch", "steps"], np.int64), value(past, ["batch", 2, "past", 4])]
    outputs = [value(present, ["batch", 2, "total", 4]), value("y", ["batch", 2, "steps", 4])]
    return make_model(nodes, inputs, outputs, WEIGHTS).SerializeToString()


def accumulator():
    """next = total + x, and y = -next."""
    nodes = [node("Add", ["total", "x"], ["next"]), node("Neg", ["next"], ["y"])]
    inputs, outputs = (
        [value(name, ["batch", 2]) for name in names] for names in (("x", "total"), ("y", "next"))
    )
    return make_model(nodes, inputs, outputs).SerializeToString()


def session(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_decoding_matches_a_cache_passed_by_hand(backend):
    oracle, model = session(decoder()), twite.load(decoder(), backend=backend)
    state = model.new_state()
    for batch, prompt in [(2, 3), (1, 5), (2, 1)]:
        cache = np.zeros((batch, 2, 0, 4), np.float32)
        for steps in [prompt, *[1] * 20, 4, 1]:
            ids = RANDOM.integers(0, 10, (batch, steps))
            cache, y = oracle.run(None, {"ids": ids, NAMES[0]: cache})
            outputs = model.run(ids, state=state)
            assert list(outputs) == ["y"]
            assert_allclose(outputs["y"], y, atol=1e-5)
            assert_array_equal(state[NAMES[0]], cache)
        state.reset()


def test_the_cache_is_extended_in_place_and_never_transposed():
    model = twite.load(decoder())
    state = model.new_state()
    model.run([[1] * 7, [2] * 7], state=state)
    steps = model.profile([[3], [4]], state=state).steps
    assert [step.kernel for step in steps if step.output == "float32 [8, 2, 2, 4]"] == [
        "append in place"
    ]
    assert not [step for step in steps if step.op == "transpose" and "8" in step.output]


@pytest.mark.parametrize(
    "names",
    [
        ("past_0", "present_0"),
        ("past_key_0", "present_key_0"),
        ("past_key_values.3.decoder.value", "present.3.decoder.value"),
        ("past_key_values.0.key", "present_key_values.0.key"),
    ],
)
def test_caches_are_recognised_by_name(names):
    assert list(twite.load(decoder(*names)).new_state()) == [names[0]]


def test_other_names_must_be_declared():
    model = twite.load(decoder("past_0", "present_1"))
    assert len(model.new_state()) == 0
    state = model.new_state({"past_0": "present_1"})
    model.run([[1, 2]], state=state)
    assert state["past_0"].shape == (1, 2, 2, 4)


def test_a_failed_call_changes_nothing_and_a_copy_goes_on_alike():
    model = twite.load(decoder())
    state, copy = model.new_state(), model.new_state()
    for ids in ([[1, 2, 3]], [[4]]):
        model.run(ids, state=state)
    copy.update(state)
    with pytest.raises(
        twite.InvalidInputError, match=r'(?s)input "ids": node "embed".* 10.*takes: ids'
    ):
        model.run([[5] * 50 + [10]], state=state)
    with pytest.raises(twite.InvalidInputError, match=r"state holds: .* \[1, 2, 4, 4\]"):
        model.run([[5], [6]], state=state)
    with pytest.raises(twite.InvalidInputError, match="the state supplies it"):
        model.run({"ids": [[5]], NAMES[0]: state[NAMES[0]]}, state=state)
    assert_array_equal(model.run([[5]], state=state)["y"], model.run([[5]], state=copy)["y"])
    assert_array_equal(state[NAMES[0]], copy[NAMES[0]])


def test_a_declared_pair_starts_as_zeros_and_can_be_set():
    model = twite.load(accumulator())
    state = model.new_state({"total": "next"})
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    for count in (1, 2, 3):
        assert_array_equal(model.run(x, state=state)["y"], -count * x)
    state["total"] = [[10, 20]]
    assert_array_equal(model.run([[1, 1]], state=state)["y"], [[-11, -21]])
    with pytest.raises(twite.InvalidInputError, match=r"expected float32 \[batch, 2\]"):
        state["total"] = x.T
    with pytest.raises(twite.Error, match='no tensor named "sum"; it has total'):
        state["sum"]
    model.close()
    assert_array_equal(state["total"], [[11, 21]])


def test_wrong_pairs_and_foreign_states_are_refused():
    model = twite.load(accumulator())
    for pairs, message in [
        ({"sum": "next"}, 'no input "sum"'),
        ({"total": "z"}, 'no output "z"'),
        ({"total": "next", "x": "next"}, "another pair"),
        (["total"], "must map"),
    ]:
        with pytest.raises(twite.InvalidArgumentError, match=message):
            model.new_state(pairs)
    with pytest.raises(twite.InvalidArgumentError, match="does not fit"):
        twite.load(decoder()).new_state({"ids": "y"})
    with pytest.raises(twite.InvalidArgumentError, match="another model"):
        model.run([[1, 1]], state=twite.load(accumulator()).new_state({"total": "next"}))


def test_a_merged_decoder_is_told_whether_its_cache_is_filled():
    def branch(name, nodes):
        return helper.make_graph(nodes, name, [], [value(name, None)])

    later = branch("longer", [node("Concat", ["past_0", "x"], ["longer"], axis=1)])
    first = branch("negated", [node("Neg", ["x"], ["negated"])])
    nodes = [node("If", ["use_cache_branch"], ["present_0"], then_branch=later, else_branch=first)]
    inputs = [
        value("x", ["batch", "n"]),
        value("past_0", ["batch", "past"]),
        value("use_cache_branch", [1], bool),
    ]
    file = make_model(nodes, inputs, [value("present_0", ["batch", "total"])])
    model = twite.load(file.SerializeToString())
    state = model.new_state()
    for x in ([[1, 2], [3, 4]], [[5], [6]], [[7], [8]]):
        model.run({"x": x}, state=state)
    assert_array_equal(state["past_0"], [[-1, -2, 5, 7], [-3, -4, 6, 8]])


def test_a_seed_repeats_a_stream_that_differs_from_call_to_call():
    nodes = [node("RandomUniformLike", ["x"], ["y"])]
    file = make_model(nodes, [value("x", [16])], [value("y", [16])]).SerializeToString()

    def draws(model, state=None):
        return [model.run([0] * 16, state=state)["y"].tobytes() for _ in range(3)]

    seeded = draws(twite.load(file, seed=7))
    assert seeded == draws(twite.load(file, seed=7))
    others = [draws(twite.load(file, seed=seed)) for seed in (8, None, None)]
    assert len({draw for each in (seeded, *others) for draw in each}) == 12
    model = twite.load(file, seed=7)
    state = model.new_state()
    assert draws(model, state) == seeded
    state.reset()
    assert draws(model, state) == seeded


def test_silero_streams_as_in_onnx_runtime(shared):
    path = str(shared / "data/models/onnx/silero_vad.onnx")
    oracle, model = session(path), twite.load(path, threads=1)
    state = model.new_state({"state": "stateN"})
    carried = np.zeros((2, 1, 128), np.float32)
    for _ in range(5):
        inputs = {"input": RANDOM.standard_normal((1, 576), np.float32) / 4, "sr": np.array(16000)}
        speech, carried = oracle.run(None, {**inputs, "state": carried})
        assert_allclose(model.run(inputs, state=state)["output"], speech, atol=1e-5)
    assert_allclose(state["state"], carried, atol=1e-4)


def test_the_shell_keeps_a_state_in_a_folder(tmp_path, shell):
    (tmp_path / "sum.onnx").write_bytes(accumulator())
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    command = ["run", "sum.onnx", "-i", "x.npy", "-o", ".", "--carry", "total=next"]
    for count in (1, 2):
        shell(*command, "--state", "kept", "--profile")
        assert_array_equal(np.load(tmp_path / "y.npy"), [[-count, -2 * count]])
    assert_array_equal(np.load(tmp_path / "kept/total.npy"), [[2, 4]])
    assert "--state" in shell(*command, status=2).stderr


def test_inspect_shows_nested_names_as_a_tree(save, shell):
    names = ["src", "context.len", "context.extra.0", "context.extra.1", "input.1"]
    model = make_model(
        [node("Sum", names, ["y"])], [value(n, ["n"]) for n in names], [value("y", ["n"])]
    )
    tree = shell("inspect", save(model)).stdout.split("inputs\n")[1].split("\n\n")[0]
    assert [line.removesuffix("float32 [n]").rstrip() for line in tree.splitlines()] == [
        "  src", "  context", "    len", "    extra", "      0", "      1", "  input.1",
    ]  # fmt: skip
