"""twite-compare as a user runs it, on tiny models, with real peers and with stand-in adapters."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import twite
from PIL import Image

from builders import make_model, node, value

QUICK = ["--rounds", "2", "--turn", "0.005", "--cache", "cache", "-o", "out.json"]
# What `write_net` computes, in NumPy. Each stand-in adapter adds its own `load`.
STAND_IN = """
import os, time
import numpy as np

def right(inputs):
    return [inputs["x"].mean((2, 3))]

def log(text):
    with open({log!r}, "a") as file:
        print(text, file=file)

def load(setup):
"""


def write_net(path, shape=(1, 3, 8, 8)):
    """Its three scores are the means of the colours."""
    nodes = [
        node("Conv", ["x", "w"], ["c"]),
        node("GlobalAveragePool", ["c"], ["p"]),
        node("Flatten", ["p"], ["y"]),
    ]
    weights = {"w": np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)}
    onnx.save(make_model(nodes, [value("x", shape)], [value("y", (1, 3))], weights), path)


class Bench:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        paths = map(os.path.abspath, sys.path)
        self.options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)}}
        write_net(folder / "net.onnx")

    def adapter(self, name, body):
        lines = "".join(f"    {line}\n" for line in body.splitlines())
        (self.folder / f"{name}.py").write_text(STAND_IN.format(log=str(self.log)) + lines)
        return f"{name}.py"

    def command(self, arguments):
        return [sys.executable, "-m", "twite.compare", *map(str, arguments)]

    def run(self, *arguments, status=0):
        command = self.command(arguments)
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **self.options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def results(self):
        return json.loads((self.folder / "out.json").read_text())["cells"]

    def cells(self, *arguments, status=0, models=("net.onnx",)):
        self.run(*QUICK, "--models", *models, *arguments, status=status)
        return self.results()

    def logged(self):
        return self.log.read_text().split() if self.log.exists() else []


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_peers_give_checked_figures_in_float_and_int8(bench):
    runtimes = ["--runtimes", "twite", "onnxruntime", "twite", "litert"]
    cells = bench.cells(*runtimes, "--precisions", "f32", "int8", "--rounds", 6)
    assert [cell["runtime"] for cell in cells[:4]] == ["twite", "onnxruntime", "twite 2", "litert"]
    for cell in cells:
        if cell["runtime"] == "litert":
            assert cell["reason"] == "no model file"
            assert ".tflite" in cell["detail"]
            continue
        figures = cell["figures"]
        assert len(figures["rounds_ms"]) == 6
        assert 0 < figures["min_ms"] <= figures["median_ms"] <= max(figures["rounds_ms"])
        assert figures["min_ms"] <= figures["p90_ms"] <= figures["p99_ms"]
        assert min(figures["load_ms"], figures["first_run_ms"], figures["peak_memory_bytes"]) > 0
        assert (1e-5 < figures["error"] < 0.1) == (cell["precision"] == "int8")
        if cell["runtime"] != "twite":
            assert cell["ratio"]["low"] <= cell["ratio"]["value"] <= cell["ratio"]["high"]


def test_a_runtime_can_be_held_to_one_format(bench):
    onnx, tflite = bench.cells("--runtimes", "twite:onnx", "other=twite:tflite")
    assert (onnx["runtime"], onnx["figures"]["error"] < 1e-5) == ("twite:onnx", True)
    assert (tflite["runtime"], tflite["reason"]) == ("other", "no model file")
    refused = bench.run("--models", "net.onnx", "--runtimes", "litert:onnx", status=2)
    assert "litert opens tflite, and not 'onnx'" in refused.stderr


def test_a_quantized_tflite_file_has_only_int8_cells(bench, shared):
    file = shared / "data/models/tflite/mlperf_resnet8_int8.tflite"
    cells = bench.cells("--runtimes", "twite", "litert", models=[file])
    assert [cell["precision"] for cell in cells] == ["int8", "int8"]
    assert all(cell["figures"]["error"] < 0.1 for cell in cells)


def test_each_failure_has_its_reason_and_stops_no_other(bench):
    late = "n = iter(range(3))\nreturn lambda x: right(x) if next(n) < 2 else os._exit(7)"
    failures = {
        "aborts": (
            "os.write(2, b'last words'); os.abort()",
            "crashed",
            "SIGABRT while loading: last",
        ),
        "late": (late, "crashed", "status 7 while running"),
        "raises": ("raise ValueError('no way')", "crashed", "no way"),
        "lacks": ("raise NotImplementedError('Conv')", "unsupported operator", "Conv"),
        "absent": ("import no_such_runtime", "not installed", "no_such_runtime"),
        "refuses": ("setup.require(False, 'no NPU')", "no such processor", "no NPU"),
        "wrong": ("return lambda x: [right(x)[0] * 1.01]", "wrong answer", "off by 0.01"),
        "nan": ("return lambda x: [right(x)[0] * np.nan]", "wrong answer", "inf"),
        "misshapen": ("return lambda x: [np.zeros(4)]", "wrong answer", "shape"),
        "greedy": ("x = np.ones(60_000_000); time.sleep(600)", "crashed", "300 MB"),
    }
    files = [bench.adapter(name, body) for name, (body, _, _) in failures.items()]
    chatty = bench.adapter("chatty", "print('{\"value\": 1}'); return right")
    *failed, last = bench.cells("--runtimes", *files, chatty, "--memory-limit", 300)
    for cell, (_, reason, detail) in zip(failed, failures.values(), strict=True):
        assert (cell["reason"], detail in cell["detail"]) == (reason, True), cell
    assert last["figures"]["error"] < 1e-5


def test_the_tolerance_can_be_set(bench):
    near = bench.adapter("near", "return lambda x: [right(x)[0] * 1.01]")
    (cell,) = bench.cells("--runtimes", near, "--tolerances", "f32=0.02")
    assert cell["figures"]["error"] == pytest.approx(0.01, rel=0.01)


def test_a_hang_is_ended(bench):
    hangs = bench.adapter("hangs", "time.sleep(600)")
    (cell,) = bench.cells("--runtimes", hangs, "--time-limit", 1, status=1)
    assert cell["reason"] == "timed out"


def test_a_precision_has_figures_just_where_the_processor_has_it(bench):
    weights = {"w": np.random.default_rng(0).standard_normal((64, 32), np.float32)}
    nodes, path = [node("MatMul", ["x", "w"], ["y"])], bench.folder / "wide.onnx"
    onnx.save(make_model(nodes, [value("x", (4, 64))], [value("y", (4, 32))], weights), path)
    lacks = {each: twite.load(path, precision=each).placement.fallback for each in ("f16", "bf16")}
    arguments = "--runtimes", "twite", "--precisions", *lacks
    for cell in bench.cells(*arguments, models=[path], status=int(all(lacks.values()))):
        if lacks[cell["precision"]]:
            assert cell["reason"] == "no such processor"
        else:
            assert 1e-5 < cell["figures"]["error"] < 0.02


def test_what_is_missing_or_damaged_is_named(bench):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", bench.folder / "bare"], check=True
    )
    (bench.folder / "bad.onnx").write_bytes(b"no model")
    runtimes = ["--runtimes", "twite", "onnxruntime", "--python", "onnxruntime=bare"]
    cells = bench.cells(
        *runtimes, "--precisions", "bf16", models=["net.onnx", "bad.onnx"], status=1
    )
    assert [c["reason"] for c in cells[:3]] == [
        "no such processor",
        "not installed",
        "no model file",
    ]
    assert "pip install onnxruntime" in cells[1]["detail"]
    assert "bad.onnx" in cells[2]["detail"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_turns_alternate_and_the_idle_are_stopped(bench):
    body = """
open("../" + os.environ["RUN"] + NAME, "w").write(str(os.getpid()))
def state(file):
    for _ in range(1000):  # A process stops only once it has had a core.
        if (found := open(f"/proc/{open(file).read()}/stat").read().split()[2]) == "T":
            break
        time.sleep(0.01)
    return found
def run(inputs):
    if os.path.exists(other := "../" + os.environ["RUN"] + OTHER):
        log(NAME + state(other))
    time.sleep(0.05)
    return right(inputs)
return run"""
    bench.options["env"] |= {"RUN": "pid-", "TMPDIR": str(bench.folder)}
    files = [bench.adapter(a, f"NAME, OTHER = {a!r}, {b!r}{body}") for a, b in ("ab", "ba")]
    bench.cells("--runtimes", *files, "--rounds", 4)
    after_loading = bench.logged()[1:]
    assert "".join(entry[0] for entry in after_loading[::2]) == "abbabaab"
    assert {entry[1] for entry in after_loading[1::2]} == {"T"}
    assert not list(bench.folder.glob("twite-compare-*"))


def test_an_interrupted_run_resumes(bench):
    gate = bench.folder / "gate"
    body = f"log(os.getpid())\nif setup.threads == 2 and not os.path.exists({str(gate)!r}):\n"
    waits = bench.adapter("waits", body + "    time.sleep(600)\nreturn right")
    arguments = [*QUICK, "--models", "net.onnx", "--runtimes", waits, "--threads", 1, 2]
    with subprocess.Popen(bench.command(arguments), **bench.options) as run:
        while len(bench.logged()) < 2 and run.poll() is None:
            time.sleep(0.1)
        run.send_signal(signal.SIGTERM)
    assert run.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int(bench.logged()[1]), 0)
    first, second = bench.results()
    assert "figures" in first and "figures" not in second

    assert "rounds" in bench.run(*arguments, "--rounds", 3, status=2).stderr
    gate.touch()
    bench.run(*arguments)
    assert bench.results()[0] == first and "figures" in bench.results()[1]
    assert len(bench.logged()) == 3
    bench.run(*arguments)  # It is finished, so this is a new run.
    assert len(bench.logged()) == 5


def test_resuming_neither_loses_nor_mixes_figures(bench):
    a, b = (bench.adapter(name, "return right") for name in "ab")
    cells = bench.cells("--runtimes", a, b)
    file, again = bench.folder / "out.json", [*QUICK, "--models", "net.onnx", "--resume"]
    assert "has figures of b" in bench.run(*again, "--runtimes", a, status=2).stderr

    document = json.loads(file.read_text())
    document["devices"]["local"]["processor"] = "Another"
    file.write_text(json.dumps(document))
    assert "local was Another" in bench.run(*again, "--runtimes", a, b, status=2).stderr

    bench.adapter("b", "time.sleep(0); return right")
    assert "b has changed" in bench.run(*again, "--runtimes", a, b, status=2).stderr
    assert bench.results() == cells


def test_accuracy(bench):
    # Two of the eight photos lie in the wrong folder.
    photos = {"red": "rrrg", "green": "gg", "blue": "br"}
    for label, colours in photos.items():
        (bench.folder / "photos" / label).mkdir(parents=True)
        for number, colour in enumerate(colours):
            pixel = tuple(200 if colour == each else 20 for each in "rgb")
            Image.new("RGB", (30, 20), pixel).save(bench.folder / f"photos/{label}/{number}.png")
    (bench.folder / "labels.txt").write_text("red\ngreen\nblue\n")
    data = ["--labelled", "photos", "--labels", "labels.txt", "--precisions", "f32", "int8"]
    cells = bench.cells("--runtimes", "twite", *data)
    assert [(c["figures"]["top1"], c["figures"]["top5"]) for c in cells] == [(0.75, 1.0)] * 2

    def figures(labels):
        (bench.folder / "labels.txt").write_text(labels)
        return bench.cells("--runtimes", "twite", *data[:4])[0]["figures"]

    assert figures("\nbackground\nred\n\ngreen\nblue\n\n")["top1"] == 0.75
    too_many = figures("red\ngreen\nblue\nblack")
    assert too_many["top1"] is None and "4 classes are named" in too_many["note"]


def test_a_toml_file_has_its_own_folder_and_yields_to_flags(bench):
    (bench.folder / "sub").mkdir()
    write_net(bench.folder / "sub/any size.onnx", (1, 3, "h", "w"))
    seen = bench.adapter("seen", "log(setup.inputs['x'].shape[2]); return right")
    (bench.folder / "sub/m.toml").write_text(
        f'models = ["<b>=any size.onnx"]\nruntimes = ["../{seen}"]\nthreads = [3]\n'
        '[shapes]\nx = "1x3x9x7"\n'
    )
    bench.run("sub/m.toml", *QUICK, "--threads", 2)
    assert [(c["model"], c["threads"]) for c in bench.results()] == [("<b>", 2)]
    assert bench.logged() == ["9"]
    assert bench.results()[0]["figures"]["note"] == ""
    (cell,) = bench.cells("--runtimes", seen, models=["sub/any size.onnx"])
    assert cell["figures"]["note"] == "x is 1x3x1x1: see --shapes"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("thread = 1", "m.toml: thread: there is no such key; did you mean threads?"),
        ("threads = [1, true]", "m.toml: threads: expected a whole number"),
        ("turn = nan", "m.toml: turn: expected a number"),
        (
            "runtimes = ['onxruntime']",
            "runtimes: 'onxruntime' is unknown; did you mean onnxruntime",
        ),
        (
            "models = ['resnet5']",
            "m.toml: models: there is no file 'resnet5'; did you mean resnet50",
        ),
        ("precisions = []", "m.toml: precisions: the list is empty"),
        ("shapes.x = '1xa'", "m.toml: shapes.x: expected a shape"),
        ("models = 'net.onnx'\nshapes.z = '1'", "shapes: none of your files has an input 'z'"),
        ("python.twite = 'nowhere'", "m.toml: python: nowhere is no Python"),
        ("labelled = 'nowhere'", "m.toml: labelled: nowhere: No such file"),
        ("rounds = ", "m.toml is not TOML"),
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, monkeypatch, toml, message):
    from twite.compare.command import run
    from twite.compare.results import UsageError

    monkeypatch.chdir(tmp_path)
    write_net("net.onnx")
    Path("m.toml").write_text(toml)
    with pytest.raises(UsageError) as caught:
        run(["m.toml", "--cache", "cache"])
    assert message in str(caught.value)


def test_importing_twite_loads_none_of_it(bench):
    code = "import sys, twite; assert not {'twite.compare', 'rich', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, **bench.options)


def test_a_missing_dependency_is_named(bench):
    code = "import sys; sys.modules['rich'] = None; import twite.compare.__main__"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, **bench.options)
    assert done.returncode == 1 and done.stderr.strip().endswith(b"pip install rich")
