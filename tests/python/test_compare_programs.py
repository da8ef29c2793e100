"""The peers' benchmark programs on a device.

Each is a script here, which prints in the format of the program's source. None is the real one.
"""

import re
from dataclasses import replace
from shlex import quote

import numpy as np
import onnx
import pytest
from twite.compare.results import Reason

from builders import make_model, node, value
from phones import GLIBC, A, B, fails, make_job, program, script

LITERT = """
INFO: count=9 first=9100 curr=2600 min=2500 max=9100 avg=3300.5 std=90 p5=2500 median=2700 p95=9100
INFO: count=8 first=2100 curr=2000 min=1500 max=2900 avg=2100.5 std=40 p5=1500 median=2000 p95=2900
INFO: Inference timings in us: Init: 7000, First inference: 9100, Warmup (avg): 3300.5, \
Inference (avg): 2100.5
INFO: Memory footprint delta from the start of the tool (MB): init=1.25 overall=3.5
"""
OLD_LITERT = """
count=8 first=2100 curr=2000 min=1500 max=2900 avg=2100.5 std=40
Inference timings in us: Init: 7000, First inference: 9100, Warmup (avg): 3, Inference (avg): 2e+03
"""
ONNXRUNTIME = """
Session creation time cost: 0.007 s
First inference time cost: 0 ms
Peak working set size: 3670016 bytes
Min Latency: 1.5e-03 s
P50 Latency: 0.002 s
P90 Latency: 0.0025 s
P99 Latency: 0.0028 s
P999 Latency: 0.0029 s
"""
OPENVINO = """
[ INFO ] Compile model took 7.00 ms
[ INFO ] First inference took 9.10 ms
[ INFO ]    Median:        2.00 ms
[ INFO ]    Average:       2.10 ms
[ INFO ]    Min:           1500.00 us
"""
NCNN = "           net.param  min =    1.50  max =    2.90  avg =    2.00"
MNN = "[ - ] net.mnn                     max =    2.900 ms  min =    1.500 ms  avg =    2.000 ms"


@pytest.fixture
def peer(desk, tmp_path):
    """Opens a cell whose program prints `output`, and then runs `rest`."""
    phone = desk.plug()

    def start(adapter, output, rest="", files=None, **cell):
        path = script(tmp_path / "peer" / adapter, f"echo {quote(output)}\n{rest}")
        job = make_job(tmp_path / "net.onnx", adapter, **cell)
        device = desk.connect(device_programs={adapter: path})
        return device.open(replace(job, files=files or job.files))

    start.phone = phone
    return start


@pytest.mark.parametrize(
    ("adapter", "output", "load", "words", "is_mean"),
    [
        ("litert", LITERT, 7, "--num_threads=2 --num_runs=50 .*shape=2,3:2,3", False),
        ("litert", OLD_LITERT, 7, "--use_xnnpack=true --input_layer", True),
        ("onnxruntime", ONNXRUNTIME, 7, "-m times -r 50 -x 2 -o 99 -s ../files/", False),
        ("openvino", OPENVINO, 7, r"-niter 50 .*f32 -nthreads 2 -shape a\[2,3\],b\[2,3\]", False),
        ("ncnn", NCNN, None, r" 50 2 2 -1 0 param=\S+ shape=\[3\],\[3\]$", True),
        ("mnn", MNN, None, r" \.\./files/\w+ 50 10 0 2 1$", True),
    ],
    ids=["litert", "old_litert", "onnxruntime", "openvino", "ncnn", "mnn"],
)
def test_figures_are_read(peer, adapter, output, load, words, is_mean):
    session = peer(adapter, output, precision="int8" if adapter == "ncnn" else "f32")
    turn = session.turn(0.1)
    assert (turn.times_ms, turn.min_ms, turn.runs) == ([2], 1.5, 50)
    assert session.start.load_ms == load
    assert turn.peak_memory_bytes == (3.5 * 2**20 if output in (LITERT, ONNXRUNTIME) else None)
    assert re.search(words, peer.phone.started()[-1][2])
    assert ("is a mean" in session.start.note) == is_mean
    assert session.start.outputs is None
    assert "the answer is not checked" in session.start.note
    assert session.infer({"a": A, "b": B}) is None


def test_onnxruntime_gets_the_inputs_as_tensor_protos(peer):
    peer("onnxruntime", ONNXRUNTIME)
    (file,) = peer.phone.storage.rglob("test_data_set_0/input_1.pb")
    tensor = onnx.load_tensor(file)
    assert tensor.name == "b"
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(tensor), B, strict=True)


def test_executorch_gives_outputs_and_a_total(peer):
    said = "I 00:00:00.1 executorch:executor_runner.cpp:9] Model executed successfully 1 time(s) in"
    swap = "cp input1.bin output-0.bin; cp input0.bin output-1.bin"
    session = peer("executorch", f"{said} 50.000000 ms.", swap)
    np.testing.assert_array_equal(session.start.outputs, [B.ravel(), A.ravel()])
    assert "not checked" not in session.start.note
    assert session.turn(0.1).times_ms == [25]
    np.testing.assert_array_equal(session.infer({"a": B, "b": A})[0], A.ravel())


def test_the_outputs_of_litert_are_split_by_the_models_types(peer, save):
    outputs = [value("y", [2, 3]), value("z", [6, 4], np.uint8)]
    nodes = [node("Identity", ["a"], ["y"]), node("Identity", ["b"], ["z"])]
    files = (save(make_model(nodes, [value("a", [2, 3]), value("b", [6, 4], np.uint8)], outputs)),)
    y, z = peer("litert", LITERT, "cat input0.bin input1.bin >output.bin", files).start.outputs
    np.testing.assert_array_equal(y, A, strict=True)
    np.testing.assert_array_equal(z, B.view(np.uint8).reshape(6, 4), strict=True)
    assert peer("litert", LITERT, "cp input0.bin output.bin", files).start.outputs is None


@pytest.mark.parametrize(
    ("adapter", "output", "rest", "reason", "words"),
    [
        ("mnn", f"Can't Find type=3 backend, use 0 instead\n{MNN}", "", "NO_PROCESSOR", "type=3"),
        ("litert", "ERROR: Encountered unresolved custom op: X.", "exit 1", "UNSUPPORTED", "op: X"),
        ("litert", LITERT, "kill -SEGV $$", "CRASHED", "SIGSEGV"),
        ("litert", "STARTING!", "", "CRASHED", "printed no time: STARTING!"),
        ("mnn", "avg =    0.000 ms", "", "CRASHED", "rounds to 0"),
        ("mnn", "CANNOT LINK EXECUTABLE: libMNN.so", "exit 1", "NOT_INSTALLED", "libMNN"),
        ("litert", "write: No space left on device", "exit 1", "NO_DEVICE", "disk is full"),
    ],
    ids=range(7),
)
def test_failures_become_reasons(peer, adapter, output, rest, reason, words):
    with fails(Reason[reason], words):
        peer(adapter, output, rest, backend="gpu")
    assert peer.phone.leftovers() == []


def test_libraries_beside_the_program_go_along(peer, tmp_path):
    script(tmp_path / "peer/libMNN.so", "")
    script(tmp_path / "peer/notes.txt", "")
    peer("mnn", MNN, '[ -f "$LD_LIBRARY_PATH/libMNN.so" ]')
    assert peer.phone.take_pushed() == ["mnn", "libMNN.so", "net.onnx"]


@pytest.mark.parametrize(
    ("adapter", "cell", "reason", "words"),
    [
        ("pytorch", {}, "NOT_INSTALLED", "no benchmark program"),
        ("mnn", {}, "NOT_INSTALLED", "benchmark.out with --device-programs mnn=PATH"),
        ("litert", {}, "NOT_INSTALLED", "arm64-v8a/peer is linked dynamically"),
        ("litert", {"precision": "bf16"}, "NO_PROCESSOR", "cannot compute in bf16"),
        ("ncnn", {"backend": "nnapi"}, "NO_PROCESSOR", "not run on nnapi"),
        ("ncnn", {"backend": "gpu"}, "NO_PROCESSOR", "always computes in f16"),
    ],
)
def test_cells_that_no_program_can_fill(desk, tmp_path, adapter, cell, reason, words):
    phone = desk.plug()
    program(tmp_path / "arm64-v8a/peer", loader=GLIBC)
    device = desk.connect(
        device_programs=dict.fromkeys(["litert", "ncnn"], tmp_path / "{abi}/peer")
    )
    with fails(Reason[reason], words):
        device.check(make_job(tmp_path / "net.onnx", adapter, **cell).cell, adapter)
    assert phone.take_pushed() == []
