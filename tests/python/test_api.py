"""The Python package: loading, describing, passing inputs, and the lifetime of things."""

import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
import twite
from numpy.testing import assert_array_equal

from builders import difference, endless, identity, make_model, node, unsupported, value

A = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
B = np.array([[6, 4, 2], [0, 1, 9]], np.float32)
WEIGHTS = np.arange(3 * 512, dtype=np.float32).reshape(3, 512)
DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["float16", "float32", "float64", "bool", ml_dtypes.bfloat16]


def load(model, **options):
    return twite.load(model.SerializeToString(), **options)


def linear():
    nodes = [node("MatMul", ["x", "w"], ["y"], name="product")]
    inputs, outputs = [value("x", ["batch", 3])], [value("y", ["batch", 512])]
    return make_model(nodes, inputs, outputs, {"w": WEIGHTS})


def test_loads_from_every_kind_of_source(save):
    path = save(linear())
    data = path.read_bytes()
    for source in (path, str(path), data, bytearray(data), memoryview(data)):
        assert_array_equal(twite.load(source).run(A)["y"], A @ WEIGHTS)


@pytest.mark.parametrize("name", ["modèle 模型.bin", os.fsdecode(b"latin\xe9.onnx")], ids=ascii)
def test_loads_from_any_file_name(save, name):
    if sys.platform == "darwin" and not name.isprintable():
        pytest.skip("macOS has no names that are not UTF-8")
    path = save(linear())
    assert twite.load(path.rename(path.with_name(name))).inputs[0].name == "x"


def test_a_buffer_may_change_after_loading():
    data = bytearray(linear().SerializeToString())
    model = twite.load(data)
    data[:] = bytes(len(data))
    assert_array_equal(model.run(A)["y"], A @ WEIGHTS)


def test_data_folder_finds_the_weights_of_a_model_in_memory(tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(linear(), path, save_as_external_data=True, location="net.weights")
    with pytest.raises(twite.Error, match=r"net\.weights"):
        twite.load(path.read_bytes())
    model = twite.load(path.read_bytes(), data_folder=tmp_path)
    assert_array_equal(model.run(A)["y"], A @ WEIGHTS)


def test_specs_and_outputs_follow_the_file():
    nodes = [node("Neg", ["z"], ["second"]), node("Neg", ["a"], ["first"])]
    inputs = [value("z", ["batch", 3]), value("a", [], np.int64)]
    outputs = [value("second", ["batch", 3]), value("first", [], np.int64)]
    model = load(make_model(nodes, inputs, outputs))
    assert model.inputs == (
        twite.Spec("z", np.dtype("float32"), ("batch", 3), False),
        twite.Spec("a", np.dtype("int64"), (), False),
    )
    results = model.run({"a": 7, "z": A})
    assert [spec.name for spec in model.outputs] == list(results) == ["second", "first"]
    assert_array_equal(results["first"], np.array(-7, np.int64), strict=True)


def test_inspect_describes_a_model_that_cannot_run(save):
    model = unsupported()
    model.producer_name = "exporter"
    onnx.helper.set_model_props(model, {"author": "somebody"})
    info = twite.inspect(save(model))
    assert (info.format, info.metadata) == ("onnx", {"author": "somebody"})
    assert info.producer.startswith("exporter")
    assert info.inputs[0].shape == ("batch", 2, 2)
    assert twite.OperatorUse("Relu", 1, None) in info.operators
    assert len(info.unsupported) == 3


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_passes_through(dtype):
    model = load(identity([2, 3], dtype))
    assert model.inputs[0].dtype == model.outputs[0].dtype == dtype
    assert_array_equal(model.run(B.astype(dtype))["y"], B.astype(dtype), strict=True)


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return A


AWKWARD = {
    "fortran": np.asfortranarray(A),
    "strided": np.repeat(A, 2, axis=1)[:, ::2],
    "reversed": A[::-1].copy()[::-1],
    "big-endian": A.astype(">f4"),
    "read-only": np.frombuffer(A.tobytes(), np.float32).reshape(2, 3),
    "unaligned": np.frombuffer(b"." + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    "array-like": ArrayLike(),
    "memoryview": memoryview(A),
    "list of rows": list(A),
    "list": A.tolist(),
    "tuple of ints": ((1, 2, 3), (4, 5, 6)),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_arrays_mean_the_same(kind):
    assert_array_equal(load(linear()).run(AWKWARD[kind])["y"], A @ WEIGHTS)


def test_an_empty_batch_gives_an_empty_output():
    assert load(linear()).run(A[:0])["y"].shape == (0, 512)


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (("a", "b"), {"b": B, "a": A}),
        (("src", "context.time"), {"src": A, "context": {"time": B}}),
        (("src", "context.time"), {"src": A, "context.time": B}),
        (("extra.0", "extra.1"), {"extra": [A, B.tolist()]}),
        (("x.0.key", "x.1.0"), {"x": ({"key": A}, [B])}),
        (("0", "1"), [A, B]),
    ],
)
def test_nested_inputs_mean_their_dotted_names(names, inputs):
    assert_array_equal(load(difference(*names)).run(inputs)["y"], A - B)


def test_a_name_that_is_not_utf8_finds_its_way_back():
    data = identity([2, 3], name="nameZ").SerializeToString().replace(b"nameZ", b"name\xe9")
    model = twite.load(data)
    assert_array_equal(model.run({model.inputs[0].name: A})["y"], A)


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("float32", 0.1), ("float16", 2048), ("uint8", 255), ("int64", -(2**63)), ("bool", True)],
)
def test_python_numbers_take_the_type_of_the_input(dtype, number):
    result = load(identity([], dtype)).run(number)["y"]
    assert_array_equal(result, np.array(number, dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "numbers"),
    [
        ("int64", [1.5]),
        ("int64", [2**63]),
        ("int64", [2**70]),
        ("uint8", [256]),
        ("uint64", [-1]),
        ("float32", [2**24 + 1]),
        ("float16", [1e6]),
        ("bool", [2]),
        ("float32", [True]),
        ("float32", ["1"]),
        ("float32", [1j]),
        ("float32", [[1], 2]),
        ("float32", np.ones(1, np.float64)),
        ("float32", [np.float64(1)]),
        ("int64", np.ones(1, np.int32)),
    ],
    ids=repr,
)
def test_nothing_is_cast_with_a_loss_and_no_array_at_all(dtype, numbers):
    with pytest.raises(twite.InvalidInputError, match='input "x"'):
        load(identity([1], dtype)).run({"x": numbers})


def test_inputs_that_make_no_sense_are_refused():
    model = load(difference("a", "c.b"))
    cycle = {}
    cycle["c"] = cycle
    with pytest.raises(twite.InvalidInputError, match="nested more than"):
        model.run(cycle)
    with pytest.raises(twite.InvalidInputError, match="given twice"):
        model.run({"a": A, "c.b": B, "c": {"b": B}})
    with pytest.raises(twite.InvalidInputError, match="by name"):
        model.run([A, B])
    with pytest.raises(twite.Error, match="NUL"):
        model.run({"a\0b": A, "c.b": B})


@pytest.mark.parametrize(("rows", "copied"), [(1, True), (1000, False)])
def test_outputs_are_the_callers_own(rows, copied):
    a, b = np.tile(A, (rows, 1)), np.tile(B, (rows, 1))
    nodes = [node("Identity", ["x"], ["same"]), node("Identity", ["w"], ["constant"])]
    outputs = [value("same", a.shape), value("constant", a.shape)]
    model = load(make_model(nodes, [value("x", a.shape)], outputs, {"w": b}))
    given = a.copy()
    for array in model.run(given).values():
        assert array.flags.owndata == copied  # Only tiny ones leave the library's memory.
        array[...] = -1
    assert_array_equal(given, a)
    kept = model.run(given)
    model.run(b)
    model.close()
    given[...] = 0
    del model
    gc.collect()
    assert_array_equal(kept["same"], a)
    assert_array_equal(kept["constant"], b)


def test_placement_and_profile():
    model = load(linear())
    assert {step.backend for step in model.placement.steps} == {"cpu"}
    assert "product" in str(model.placement)
    assert load(linear(), backend="reference").placement.steps[0].backend == "reference"

    profile = model.profile(A)
    (step,) = (step for step in profile.steps if step.op == "matmul")
    assert (step.name, step.output) == ("product", "float32 [2, 512]")
    assert step.multiply_adds == 2 * 3 * 512
    assert step.kernel in str(profile)
    assert profile.weight_bytes >= WEIGHTS.nbytes
    assert profile.arena_bytes >= profile.peak_live_bytes


def test_an_absent_backend_falls_back_unless_strict():
    model = load(linear(), backend="nnapi")
    assert all(step.fallback for step in model.placement.steps)
    assert_array_equal(model.run(A)["y"], A @ WEIGHTS)
    with pytest.raises(twite.UnsupportedError, match="nnapi"):
        load(linear(), backend="nnapi", strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": -1}, "threads"),
        ({"threads": 2**40}, "threads"),
        ({"threads": "2"}, "threads"),
        ({"backend": "cuda"}, "cuda.*cpu"),
        ({"precision": "fp16"}, "fp16.*f16"),
        ({"disable_optimizations": ["nothing"]}, "nothing"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(twite.InvalidArgumentError, match=f"(?s){message}"):
        load(linear(), **options)


def test_facts_about_the_library():
    operators = twite.supported_operators("onnx")
    assert "Conv" in operators
    assert list(operators) == sorted(operators)
    with pytest.raises(twite.InvalidArgumentError, match="gguf"):
        twite.supported_operators("gguf")
    # A tier that adds only integer instructions has the float kernels of the one below.
    below = {"avxvnni": "avx2", "avx512vnni": "avx512", "dotprod": "neon", "i8mm": "neon"}
    assert below.get(twite.isa(), twite.isa()) in str(load(linear()).placement)


def test_the_memory_limit_is_an_error_that_passes():
    model = load(linear())
    batch = np.ones((8192, 3), np.float32)
    twite.set_limit("memory", 2**20)
    try:
        with pytest.raises(twite.OutOfMemoryError):
            model.run(batch)
    finally:
        twite.set_limit("memory", 0)
    assert_array_equal(model.run(batch)["y"], batch @ WEIGHTS)


def test_threads_share_a_model():
    model = load(linear())
    batches = [np.full((1 + i % 5, 3), i, np.float32) for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        for batch, result in zip(batches, pool.map(model.run, batches), strict=True):
            assert_array_equal(result["y"], batch @ WEIGHTS)


def test_a_timeout_or_a_token_ends_a_load():
    with pytest.raises(twite.TimedOutError):
        load(linear(), timeout=0)
    token = twite.CancelToken()
    model = load(linear(), timeout=600, cancel=token)
    token.cancel()
    assert_array_equal(model.run(A)["y"], A @ WEIGHTS)
    with pytest.raises(twite.CancelledError):
        load(linear(), cancel=token)


def test_a_timeout_ends_a_run():
    with pytest.raises(twite.TimedOutError):
        load(endless()).run(np.eye(1024, dtype=np.float32), timeout=0.05)
    assert_array_equal(load(linear()).run(A, timeout=600)["y"], A @ WEIGHTS)
    for timeout in (-1, "1s"):
        with pytest.raises(twite.InvalidArgumentError, match="timeout"):
            load(linear()).run(A, timeout=timeout)


def test_a_token_ends_a_run():
    model, token = load(endless()), twite.CancelToken()
    threading.Timer(0.1, token.cancel).start()
    with pytest.raises(twite.CancelledError):
        model.run(np.eye(1024, dtype=np.float32), cancel=token)


def test_close_cancels_a_run_in_another_thread():
    """The main thread gets to `close` only because the run has released the GIL."""
    model = load(endless())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(model.run, np.eye(1024, dtype=np.float32))
        threading.Event().wait(1)
        model.close()
        assert isinstance(running.exception(), twite.CancelledError)


def test_close_may_race_with_the_start_of_runs():
    def run_until_closed(model):
        with pytest.raises((twite.CancelledError, twite.InvalidArgumentError)):
            while True:
                assert_array_equal(model.run(A)["y"], A @ WEIGHTS)

    with ThreadPoolExecutor(5) as pool:
        for _ in range(50):
            model = load(linear())
            tasks = [pool.submit(run_until_closed, model) for _ in range(3)]
            tasks += [pool.submit(model.close) for _ in range(2)]
            for task in tasks:
                task.result()


def test_a_closed_model_refuses_work_and_still_describes_itself():
    with load(linear()) as model:
        model.run(A)
    model.close()
    for use in (lambda: model.run(A), lambda: model.profile(A), lambda: model.placement):
        with pytest.raises(twite.InvalidArgumentError, match="closed"):
            use()
    assert model.inputs[0].name == "x"


def test_python_exits_cleanly_while_daemon_threads_run(save):
    script = """
import sys, threading, time, numpy, twite
model = twite.load(sys.argv[1])
def work():
    while True:
        model.run(numpy.ones((64, 3), "float32"))
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    command = [sys.executable, "-c", script, save(linear())]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")


def test_none_leaves_out_only_an_input_that_the_model_has(save):
    model = twite.load(save(difference()))
    with pytest.raises(twite.InvalidInputError, match='missing input "b"'):
        model.run({"a": A, "b": None})
    with pytest.raises(twite.InvalidInputError, match='unknown input "mask"'):
        model.run({"a": A, "b": A, "mask": None})
