"""`twite diff` and `twite.diff`. What they report is checked against ONNX Runtime and NumPy."""

import json

import numpy as np
import pytest
import twite

from builders import identity
from oracle import load_oracle, noise
from pte_writer import Method, program
from snippets import parse
from tflite_writer import Writer, table

CNN = """(float[n, 4, 4, 4] image) => (scores) {
    a = Conv<pads = [1, 1, 1, 1]>(image, w1)
    first = Relu(a)
    b = Conv<pads = [1, 1, 1, 1]>(first, w2)
    second = Relu(b)
    flat = Flatten(second)
    scores = MatMul(flat, w3)
}"""


def cnn(change=0.0, text=CNN):
    w2 = noise((4, 4, 3, 3), 2)
    w2[1, 2, 1, 1] += change
    return parse(text, w1=noise((4, 4, 3, 3), 1), w2=w2, w3=noise((64, 5), 3))


def report(shell, *arguments, status):
    found = json.loads(shell("diff", *arguments, "--json", status=status).stdout)
    assert found["agree"] == (status == 0)
    return found


def names(found):
    return [tensor.name for tensor in found.tensors]


def test_it_names_the_first_tensor_and_measures_its_error(shell, save, tmp_path):
    x = noise((2, 4, 4, 4))
    np.save(tmp_path / "x.npy", x)
    paths = save(cnn()), save(cnn(0.5))
    parting = report(shell, *paths, "-i", "x.npy", status=3)["first_difference"]
    cut = CNN.replace("=> (scores)", "=> (second)")
    a, b = (load_oracle(save(cnn(change, cut)))({"image": x})["second"] for change in (0, 0.5))
    errors = np.abs(a - b)
    assert (parting["name"], parting["op"], parting["is_output"]) == ("second", "Relu", False)
    assert tuple(parting["worst_index"]) == np.unravel_index(errors.argmax(), a.shape)
    assert parting["differing_count"] == (errors > 1e-4 * a.max()).sum()
    figures = [parting[key] for key in ("max_error", "rms_error", "magnitude", "second_value")]
    expected = [errors.max(), np.sqrt((errors**2).mean()), a.max(), b.flat[errors.argmax()]]
    np.testing.assert_allclose(figures, expected, 1e-4)

    printed = shell("diff", *paths, "-i", "x.npy", status=3).stdout
    assert 'they part at "second", the result of Relu: float32 [2, 4, 4, 4]' in printed
    assert 'the one before, "first", agrees' in printed
    assert "they agree" in shell("diff", *paths, "--tolerance", "0.9").stdout
    assert len(report(shell, *paths, "--outputs-only", status=3)["tensors"]) == 1


def test_watching_changes_nothing_of_what_runs(save):
    path, x = save(cnn()), noise((3, 4, 4, 4))
    reference, cpu = (twite.load(path, backend=each, threads=1) for each in ("reference", "cpu"))
    found = twite.diff(reference, cpu, x)
    assert found.first_difference is None
    assert names(found)[:2] == ["first", "second"], "a convolution is fused with its ReLU"
    ordinary = reference.run(x)["scores"].astype(np.float64) - cpu.run(x)["scores"]
    assert found.tensors[-1].max_error == np.abs(ordinary).max() > 0
    assert twite.diff(reference, cpu, x, tolerance=0).first_difference.name == "first"
    assert names(twite.diff(reference, reference)) == [
        "a",
        "first",
        "b",
        "second",
        "flat",
        "scores",
    ]


@pytest.mark.parametrize(
    ("arguments", "backends"),
    [
        ([], ("reference", "cpu")),
        (["--backend", "cpu"], ("reference", "cpu")),
        (["--backend", "reference"], ("reference", "cpu")),
        (["--backend", "cpu,reference"], ("cpu", "reference")),
        (["--backend", "cpu", "--backend", "cpu"], ("cpu", "cpu")),
        (["--precision", "f16"], ("cpu", "cpu")),
    ],
)
def test_one_file_has_two_sides(shell, save, arguments, backends):
    found = report(shell, save(cnn()), *arguments, "--shape", "5x4x4x4", status=0)
    assert (found["first"]["backend"], found["second"]["backend"]) == backends
    assert found["inputs"][0]["shape"] == [5, 4, 4, 4]


def test_an_accelerator_that_does_not_run_is_told_of(save, double):
    path = save(cnn())
    found = twite.diff(twite.load(path), twite.load(path, backend="nnapi", device="absent"))
    assert found.second_backend == "cpu"
    assert "the second model ran on cpu, because" in found.notes[0]


def cube(quantized, change=0):
    """Its images are cubes, so their shapes do not show their layout."""
    writer = Writer()
    grid = {"dtype": np.int8, "scale": 0.05, "zero": -9} if quantized else {}
    x = writer.input((1, 4, 4, 4), name="x", **grid)
    for i, name in enumerate(["one", "two", "y"]):
        weights = np.rint(noise((4, 1, 1, 4), i) * 32).clip(-127, 127)
        weights[0] += change * (name == "two")
        if quantized:
            operands = [writer.constant(weights, np.int8, scale=1 / 128)]
            operands += [writer.constant(np.zeros(4, np.int32), scale=0.05 / 128)]
        else:
            operands = [writer.constant(each.astype("f4")) for each in (weights / 128, np.zeros(4))]
        options = table("Conv2DOptions", stride_w=1, stride_h=1)
        x = writer.op("CONV_2D", [x, *operands], writer.tensor(name=name, **grid), options)
    writer.outputs = [x]
    return twite.load(bytes(writer), threads=1)


@pytest.mark.parametrize("quantized", [False, True])
def test_a_converted_file_is_followed_into_its_other_layout(tmp_path, quantized):
    cube(quantized).export(tmp_path / "cube.onnx")
    converted = twite.load(tmp_path / "cube.onnx")
    found = twite.diff(cube(quantized), converted)
    assert found.first_difference is None
    assert [(each.name, each.transposed) for each in found.tensors] == [
        ("one", True),
        ("two", True),
        ("y", False),
    ]
    assert twite.diff(cube(quantized, change=20), converted).first_difference.name == "two"


def test_integers_count_as_the_numbers_that_they_stand_for():
    for pair in [(cube(False), cube(True)), (cube(True), cube(False))]:
        found = twite.diff(*pair, np.rint(noise((1, 4, 4, 4)) * 20) / 20)
        assert found.first_difference is None
        assert found.tensors[0].step == pytest.approx(0.05)
        assert 0.4 < found.tensors[0].max_error / 0.05 <= 0.501, "it is rounded once"
    assert twite.diff(cube(True), cube(False)).tensors[0].rms_error < 0.5


def test_a_quantized_file_keeps_the_names_of_its_float_model(save, tmp_path):
    model = twite.load(save(cnn()))
    twite.quantize(model, tmp_path / "q.onnx", mode="static", data=[noise((50, 4, 4, 4))])
    assert {"first", "second"} < set(names(twite.diff(model, twite.load(tmp_path / "q.onnx"))))


def test_inputs_and_outputs_go_together_by_place_type_and_layout(save):
    first = parse("(float[n, 2, 3, 5] x, int64[2] k) => (y, z) { y = Neg(x) z = Neg(k) }")
    second = parse("(int32[2] k, double[4, 3, 5, 2] u) => (z, v) { v = Neg(u) z = Neg(k) }")
    found = twite.diff(
        twite.load(save(first)), twite.load(save(second)), shapes={"x": (4, 2, 3, 5)}
    )
    assert [(each.name, each.second_name, each.max_error) for each in found.tensors] == [
        ("y", "v", 0),
        ("z", "z", 0),
    ]


@pytest.mark.parametrize(
    ("first", "second", "seeded"),
    [
        ("n, 3, h, w", "n, h, w, 3", "[1, 3, 224, 224]"),
        ("n, 3, h, w", "2, 5, 6, 3", "[2, 3, 5, 6]"),
        ("n, h, w, 3", "2, 3, 5, 6", "[2, 5, 6, 3]"),
        ("n, 3, h, w", "2, 3, 5, 3", "[2, 3, 5, 3]"),
    ],
)
def test_free_sizes_follow_an_image_in_the_other_layout(save, first, second, seeded):
    models = [twite.load(unary(save, "y = Neg(x)", f"float[{axes}]")) for axes in (first, second)]
    (y,) = twite.diff(*models).tensors
    assert (y.first_type, y.max_error) == (f"float32 {seeded}", 0)


def test_the_instructions_of_two_programs_do_not_go_together():
    def chain(*kernels):
        method = Method()
        x = method.input((6,))
        for name in kernels:
            x = method.kernel(f"aten::{name}.out", x, out=method.tensor((6,)))
        method.outputs = [x]
        return twite.load(program(method), backend="reference")

    short, long = chain("abs", "sin"), chain("neg", "abs", "sin")
    found = twite.diff(short, long)
    assert (names(found), found.first_difference) == (["output"], None)
    assert "only their outputs" in found.notes[0]
    assert "instruction0" in names(twite.diff(long, long))


def unary(save, body, kind="float[6]"):
    return save(parse(f"({kind} x) => (y) {{ {body} }}"))


def test_a_nan_and_a_shape_are_differences(shell, save):
    plain, odd = unary(save, "y = Neg(x)"), unary(save, "n = Neg(x) y = Sqrt(n)")
    parting = report(shell, plain, odd, status=3)["first_difference"]
    assert (parting["max_error"], parting["second_value"]) == ("Infinity", "NaN")
    report(shell, odd, status=0)
    longer = unary(save, "y = Concat<axis = 0>(x, x)")
    assert "their shapes differ" in shell("diff", plain, longer, status=3).stdout


def test_plain_integers_must_be_equal(save):
    paths = [unary(save, f"y = {op}(x, x)", "int64[1]") for op in ("Max", "Add")]
    found = twite.diff(*map(twite.load, paths), np.array([2**40]), tolerance=10)
    assert found.first_difference.max_error == 2**40


def test_sizes_from_data_and_facts_from_inputs(save):
    text = """(float[] x, int64 axis) => (y) {
        sums = CumSum(x, axis) a, b, c = Split<num_outputs = 3>(sums)
        all = Sum(a, b, c) y = NonZero(all)
    }"""
    model = twite.load(save(parse(text)), backend="reference")
    found = twite.diff(model, model, {"axis": 0}, shapes={"x": (6, 2)})
    assert names(found) == ["sums", "a", "b", "c", "all", "y"]


def test_what_cannot_be_compared(shell, save):
    path = save(cnn())
    two = save(parse("(float[6] p, float[6] q) => (y) { y = Add(p, q) }"))
    assert 'second one\'s input "p"' in shell("diff", path, two, status=1).stderr
    assert (
        "the second model: input" in shell("diff", path, unary(save, "y = Neg(x)"), status=1).stderr
    )
    assert "cannot be compared" in shell("diff", path, "--backend", "auto", status=1).stderr
    assert "absent.onnx" in shell("diff", path, "absent.onnx", status=1).stderr
    for wrong in (
        ["--tolerance", "-1"],
        ["--backend", "a,b,c"],
        ["--backend", "gpu"],
        [path, path],
    ):
        shell("diff", path, *wrong, status=2)
    with pytest.raises(twite.InvalidArgumentError, match="tolerance"):
        twite.diff(twite.load(path), twite.load(path), tolerance=float("nan"))


@pytest.mark.parametrize(
    "name",
    [
        "onnx/silero_vad.onnx",
        "tflite/mp_face_detection_short_f16.tflite",
        "tflite/micro_speech_int8.tflite",
    ],
)
def test_a_published_model_agrees_with_its_conversion(shared, shell, name):
    path = shared / "data/models" / name
    shell("convert", path, "-o", "out.onnx")
    shape = ["--shape", "input=1x576", "--shape", "state=2x1x128"] if "silero" in name else []
    found = report(shell, path, "out.onnx", *shape, status=0)
    assert any(not tensor["is_output"] for tensor in found["tensors"])


@pytest.mark.parametrize("command", ["diff", "bench --runs 1", "inspect"])
def test_no_name_reaches_the_terminal_as_a_control_character_in_json(shell, save, command):
    name = "\x9b2J\u202e"
    printed = shell(*command.split(), save(identity([2], name=name)), "--json").stdout
    assert printed.isascii()
    assert json.loads(printed)["inputs"][0]["name"] == name
