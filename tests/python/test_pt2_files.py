"""The .pt2 container, signature and walk, on files written without PyTorch."""

import random
import zipfile

import numpy as np
import pytest
import twite

from pt2_writer import Program, archive

X = np.arange(12, dtype=np.float32).reshape(4, 3) - 5


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "net.pt2"
        path.write_bytes(content if isinstance(content, bytes) else archive(content))
        return twite.load(path, threads=1)

    return write_and_load


def scaling():
    """x * w, where w is every other element of its storage from the second on."""
    program = Program(s0=(2, 6))
    program.weight("w", range(7), [3], strides=[2], offset=1)
    program.input("x", ["s0", 3])
    program.input("idle", [2])
    program.fixed("gain", 1.5)
    return program, program.call("mul.Tensor", ["s0", 3], self="x", other="w")


def scaling_members():
    program, result = scaling()
    return program.members(result)


@pytest.mark.parametrize("rows", [1, 4])
def test_runs_with_a_strided_weight_and_without_idle_inputs(load, rows):
    outputs = load(scaling_members()).run({"args": {"x": X[:rows]}})
    np.testing.assert_array_equal(outputs["output.0"], X[:rows] * [1, 3, 5])


def test_refuses_another_fixed_value_and_a_size_out_of_range(load):
    model = load(scaling_members())
    with pytest.raises(twite.InvalidInputError, match="fixed at export"):
        model.run({"args": {"x": X, "gain": 2.0}})
    with pytest.raises(twite.InvalidInputError, match=r"args\.x"):
        model.run({"args": {"x": np.zeros((7, 3), np.float32)}})


def test_checks_guards(load):
    program, result = scaling()
    program.guards = ["(L['args']['x'].size()[0] % 2) == 0", "L['args']['x'].size()[0] != 1"]
    model = load(program.members(result))
    assert model.run({"args.x": X})["output.0"].shape == X.shape
    with pytest.raises(twite.InvalidInputError, match="% 2"):
        model.run({"args.x": X[:3]})


def test_a_guard_takes_a_size_of_one_as_it_takes_two(load):
    program, result = scaling()
    program.guards = ["3*L['args']['x'].size()[0] > 3"]
    assert load(program.members(result)).run({"args.x": X[:1]})["output.0"].shape == (1, 3)
    program.guards = ["3*L['args']['x'].size()[0] > 9"]
    with pytest.raises(twite.InvalidInputError, match="> 9"):
        load(program.members(result)).run({"args.x": X[:1]})


@pytest.mark.parametrize(
    ("guards", "admitted", "refused"),
    [
        (["(ROWS % 3) != 1"], [2, 3], [1, 4]),
        (["ROWS*L['args']['x'].size()[1] > 4"], [2, 4], [1]),
        (["ROWS <= 4", "ROWS != 4"], [1, 4], [5]),
        (["ROWS != 4"], [3, 5], [4]),
        (["math.ceil(ROWS / 4) < 0"], [], [1, 6]),
    ],
)
def test_only_guards_about_strides_are_waived(load, guards, admitted, refused):
    program, result = scaling()
    program.guards = [text.replace("ROWS", "L['args']['x'].size()[0]") for text in guards]
    model = load(program.members(result))
    for rows in admitted:
        assert model.run(np.ones((rows, 3), np.float32))["output.0"].shape == (rows, 3)
    for rows in refused:
        with pytest.raises(twite.InvalidInputError, match="the export assumed"):
            model.run(np.ones((rows, 3), np.float32))


def test_squeeze_drops_an_axis_that_turns_out_to_be_one(load):
    program = Program(s0=(2, 6))
    program.input("x", ["s0", 3])
    squeezed = program.call("squeeze.dim", ["s0", 3], self="x", dim=0)
    model = load(program.members(program.call("neg.default", ["s0", 3], self=squeezed)))
    np.testing.assert_array_equal(model.run(X)["output.0"], -X, strict=True)
    np.testing.assert_array_equal(model.run(X[:1])["output.0"], -X[0], strict=True)


def test_a_write_reaches_the_base_and_its_other_views(load):
    program = Program()
    program.input("x", [4, 3])
    base = program.call("clone.default", [4, 3], self="x")
    turned = program.call("t.default", [3, 4], self=base)
    program.call(
        "relu_.default", [4], self=program.call("select.int", [4], self=turned, dim=0, index=1)
    )
    program.call("neg_.default", [3], self=program.call("diagonal.default", [3], self=base))
    outputs = load(program.members(base, turned)).run({"args.x": X})
    expected = X.copy()
    expected[:, 1] = expected[:, 1].clip(0)
    expected[range(3), range(3)] *= -1
    np.testing.assert_array_equal(outputs["output.0"], expected)
    np.testing.assert_array_equal(outputs["output.1"], expected.T)


def test_a_buffer_that_changes_is_state(load):
    program = Program()
    program.weight("total", [1, 2, 3], [3])
    program.input("x", [3])
    model = load(program.members(program.call("add_.Tensor", [3], self="total", other="x")))
    state = model.new_state()
    for calls in (1, 2):
        outputs = model.run({"args.x": X[0]}, state=state)
        np.testing.assert_array_equal(outputs["output.0"], [1, 2, 3] + calls * X[0])


def test_lists_everything_unsupported_at_once(load):
    program, result = scaling()
    program.call("frobnicate.default", [3], self="w")
    program.call("relu.default", [3], self="w", slope=2)
    with pytest.raises(twite.UnsupportedError, match=r"(?s)frobnicate.*relu.*argument slope"):
        load(program.members(result))


def test_refuses_pickles_compiled_code_and_compression(load):
    program, result = scaling()
    program.index["w"]["use_pickle"] = True
    old = {name: data for name, data in scaling_members().items() if "config" not in name}
    for content, way_out in [
        (program.members(result), "plain tensor"),
        (old, "PyTorch 2.9"),
        ({"archive_format": "pt2", "data/aotinductor/model/a.so": "x"}, "torch.export.save"),
        (archive(scaling_members(), zipfile.ZIP_DEFLATED), "zip -0"),
    ]:
        with pytest.raises(twite.UnsupportedError, match=way_out):
            load(content)


def test_refuses_a_weight_beyond_its_storage(load):
    with pytest.raises(twite.InvalidModelError, match="outside"):
        load(scaling_members() | {"data/weights/w": bytes(20)})


def test_refuses_truncated_files(load):
    whole = archive(scaling_members())
    for size in range(50, len(whole), 37):
        with pytest.raises(twite.InvalidModelError, match="truncated"):
            load(whole[:size])


def test_damage_gives_an_error_or_a_result(load):
    whole, chance, refused = archive(scaling_members()), random.Random(0), 0
    for _ in range(1500):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice(b'\0\xff09-"[{x')
        try:
            load(bytes(damaged)).run({"args.x": X})
        except twite.Error as error:
            assert not isinstance(error, twite.InternalError), error
            refused += 1
    assert refused > 500
