"""`twite convert` and `Model.export`: the choices, and what a file keeps of its source."""

import numpy as np
import onnx
import pytest
import twite

from exporting import export
from oracle import assert_outputs_match, load_oracle, noise
from pt2_writer import Program, archive
from pte_writer import data_file
from snippets import ints, parse
from tflite_writer import Writer, litert, table

DENSE = (
    "(float[n, 40] x, float[n] gain) => (y) { h = MatMul(x, w) t = Transpose(h) y = Mul(t, gain) }"
)


@pytest.fixture
def dense(save):
    return save(parse(DENSE, w=noise((40, 30))))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def result_names(path):
    return {name for node in onnx.load(path).graph.node for name in node.output}


def test_the_tool_says_what_it_wrote(shell, dense, out):
    printed = shell("convert", dense, "-o", "out.onnx").stdout
    assert 'wrote "out.onnx" from onnx' in printed
    assert "float32 [30, n]" in printed
    assert result_names(out) >= {"h", "t", "y"}


def test_a_program_keeps_its_names_and_leaves_out_what_was_fixed(shell, tmp_path, out):
    program = Program(s0=(2, 9))
    program.input("x", ["s0", 3])
    program.fixed("mode", 2)
    hidden = program.call("relu.default", ["s0", 3], self="x")
    result = program.call("neg.default", ["s0", 3], self=hidden)
    (tmp_path / "net.pt2").write_bytes(archive(program.members(result)))
    assert 'left out: "args.mode"' in shell("convert", "net.pt2", "-o", out).stdout
    assert hidden in result_names(out)
    (y,) = load_oracle(out)({"args.x": noise((5, 3))}).values()
    np.testing.assert_array_equal(y, -np.maximum(noise((5, 3)), 0))


@pytest.mark.parametrize("shape", ["x=7x40", "7,40"])
def test_a_shape_fixes_the_sizes_of_its_names(shell, dense, out, shape):
    shell("convert", dense, "--shape", shape, "-o", out)
    model = twite.load(out)
    assert [spec.shape for spec in model.inputs + model.outputs] == [(7, 40), (7,), (30, 7)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--shape", "z=1x40"], 'input "z": the model has no such input'),
        (["--shape", "x=1x41"], "expected float32 [n, 40], but got float32 [1, 41]"),
        (["--shape", "x=40"], "but got float32 [40]"),
        (["--shape", "x=1x40", "--shape", "1x40"], "twice"),
        (["--signature", "other"], 'no signature "other"'),
    ],
)
def test_a_choice_that_does_not_fit(shell, dense, out, arguments, message):
    assert message in shell("convert", dense, *arguments, "-o", out, status=1).stderr
    assert not out.exists()


def test_a_model_that_needs_facts_says_how_to_give_them(shell, save, tmp_path, out):
    path = save(parse("(float[] x, int64 axis) => (y) { y = CumSum(x, axis) }"))
    assert "--shape NAME=" in shell("convert", path, "-o", out, status=1).stderr
    refusal = shell("convert", path, "--shape", "2x3", "-o", out, status=1).stderr
    assert 'values of "axis"' in refusal and "--constant NAME=VALUE" in refusal
    shell("convert", path, "--shape", "2x3", "--constant", "axis=1", "-o", out)
    np.testing.assert_allclose(load_oracle(out)({"x": noise((2, 3))})["y"], noise((2, 3)).cumsum(1))
    twite.load(path).export(out, shapes={"x": (2, 3)}, constants={"axis": 0})
    np.testing.assert_allclose(load_oracle(out)({"x": noise((2, 3))})["y"], noise((2, 3)).cumsum(0))


def test_a_branch_on_a_size_stays_a_branch(save, out):
    text = """(float[n, 2] x) => (y) {
        count = Shape<end = 1>(x)
        few = Less(count, three)
        y = If(few) <then_branch = a () => (p) { p = Neg(x) },
            else_branch = b () => (q) { q = Exp(x) }>
    }"""
    path = save(parse(text, three=ints(3)))
    export(twite.load(path), out)
    for rows in (1, 2, 3, 4):
        inputs = {"x": noise((rows, 2))}
        assert_outputs_match(load_oracle(out)(inputs), load_oracle(path)(inputs))


def test_a_branch_that_cannot_run_fails_the_run(shared, out):
    """576 samples fit only the voice detector's branch for 16 kHz."""
    path = shared / "data/models/onnx/silero_vad.onnx"
    inputs = {"input": noise((1, 576)), "state": noise((2, 1, 128)), "sr": np.array(16_000)}
    for shapes in ({}, {"input": (1, 576)}):
        twite.load(path).export(out, shapes=shapes)
        run = load_oracle(out)
        assert_outputs_match(run(inputs), load_oracle(path)(inputs))
        with pytest.raises(Exception, match=r"does not fit the model|Squeeze"):
            run(inputs | {"sr": np.array(8_000)})


def recurrent():
    writer = Writer()
    x = writer.input((1, 2), name="x")
    weights = [writer.constant(noise(shape, 1)) for shape in [(3, 2), (3, 3), (3,)]]
    memory = writer.tensor((1, 3), is_variable=True, name="memory")
    options = table("RNNOptions", fused_activation_function=4)
    writer.outputs = [
        writer.op("RNN", [x, *weights, memory], writer.tensor((1, 3), name="y"), options)
    ]
    return bytes(writer)


def test_state_becomes_an_input_and_an_output(shell, tmp_path, out):
    (tmp_path / "rnn.tflite").write_bytes(recurrent())
    assert 'the state is "memory"' in shell("convert", "rnn.tflite", "-o", out).stdout
    onnx.checker.check_model(out, full_check=True)
    expected, oracle, model = litert(recurrent()), load_oracle(out), twite.load(out)
    state, carried = model.new_state(), {}
    for step in range(3):
        x = noise((1, 2), step)
        (want,) = expected([x])
        outputs = oracle({"x": x} | carried)
        carried = {"memory": outputs.pop("memory.next")}
        assert_outputs_match(outputs, {"y": want})
        assert_outputs_match(model.run(x, state=state), {"y": want})

    shell("convert", "rnn.tflite", "--drop-state", "-o", out)
    assert_outputs_match(load_oracle(out)({"x": x}), {"y": litert(recurrent())([x])[0]})


def test_a_signature_is_chosen_and_the_others_are_named(shared, shell, out):
    path = shared / "data/models/tflite/mp_two_signatures_toy.tflite"
    first, second = twite.inspect(path).signatures
    assert f'--signature converts "{second}"' in shell("convert", path, "-o", out).stdout
    assert f'converts "{first}"' in shell("convert", path, "--signature", second, "-o", out).stdout


def test_weights_in_a_second_file(shell, dense, tmp_path, out):
    printed = shell("convert", dense, "--external-data", "-o", "out.onnx").stdout
    assert 'its weights "out.onnx.data"' in printed
    assert (tmp_path / "out.onnx.data").stat().st_size == 40 * 30 * 4 > out.stat().st_size
    onnx.checker.check_model(out, full_check=True)
    twite.load(out).export(out, external_data=True)  # It reads the file that it replaces.
    inputs = {"x": noise((2, 40)), "gain": noise(2)}
    for run in (load_oracle(out), twite.load(out).run):
        assert_outputs_match(run(inputs), load_oracle(dense)(inputs))

    out.rename(tmp_path / "renamed.onnx")
    for arguments in ([dense, "--external-data", "-o", out], ["renamed.onnx", "-o", f"{out}.data"]):
        assert "would replace" in shell("convert", *arguments, status=1).stderr
    assert_outputs_match(load_oracle(tmp_path / "renamed.onnx")(inputs), load_oracle(dense)(inputs))


def test_no_source_is_replaced(shell, dense, tmp_path):
    before = dense.read_bytes()
    (tmp_path / "link.onnx").symlink_to(dense)
    for name in (dense, f"./{dense.name}", "link.onnx"):
        assert "would replace" in shell("convert", dense, "-o", name, status=1).stderr
    assert dense.read_bytes() == before
    path = tmp_path / "rnn.onnx"
    path.write_bytes(recurrent())
    with pytest.raises(twite.InvalidArgumentError, match="another format"):
        twite.load(path).export(path)
    assert path.read_bytes() == recurrent()


@pytest.mark.parametrize(
    "content",
    [data_file(weight=noise(3)), b"GGUF" + bytes(60), recurrent()],
    ids=["ptd", "gguf", "pt2"],
)
def test_no_export_replaces_another_format(dense, tmp_path, content):
    path = tmp_path / "precious"
    path.write_bytes(content)
    model = twite.load(dense)
    for writer in model, twite.Trainer(model):
        with pytest.raises(twite.InvalidArgumentError, match="another format"):
            writer.export(path)
    assert path.read_bytes() == content


def test_wrong_usage_and_places(shell, dense):
    assert "-o OUT.onnx" in shell("convert", dense, status=2).stderr
    assert "goes after -o" in shell("convert", dense, "out.onnx", status=2).stderr
    assert "cannot write" in shell("convert", dense, "-o", "absent/out.onnx", status=1).stderr
    assert "folder" in shell("convert", dense, "-o", ".", status=1).stderr


def test_it_can_be_cancelled(dense, out):
    token = twite.CancelToken()
    token.cancel()
    with pytest.raises(twite.CancelledError):
        twite.load(dense).export(out, cancel=token)
    assert not out.exists()
