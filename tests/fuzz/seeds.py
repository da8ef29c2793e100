"""Gathers the fuzzers' seeds: `seeds.py FOLDER` fills one subfolder for each target.

It runs the Python tests that make files, and keeps the small models that they load and the small
files that they leave. Published models and data are left out. If `make slow` has exported
programs from PyTorch, it adds those.
"""

import hashlib
import io
import os
import struct
import sys
import tempfile
import weakref
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import twite

import pt2_slices

ROOT = Path(__file__).resolve().parents[2]
TESTS = """onnx_[acfilnqrs]* tflite_[cflor]* caffe2_* pt2_files pte_files xnnpack* state
    agent_files cli_arrays cli_photos cli_tflite cli_train_[at]* doctor_[lp]*"""
LARGEST = 24_000
READER_OF = {
    "onnx": "protobuf",
    "caffe2": "protobuf",
    "tflite": "flatbuffers",
    "pte": "flatbuffers",
}
TARGET_BY_START = {
    "arrays": (b"\x93NUMPY", b"RIFF", b"\x1f\x8b", b"\0\0\x08", b"\xff\xd8", b"\x89PNG"),
    "doctor": (b"\x7fELF", b"MZ"),
}


def bundle(members):
    """See bundle.h."""
    return b"".join(b"\n#member %s\n%s" % (name.encode(), data) for name, data in members.items())


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_constants(content, inputs):
    """An ONNX model in which the small inputs are constants, where a mutation can reach them."""
    model = onnx.load_from_string(content)
    for declared in model.graph.input[1:]:
        value = inputs.get(declared.name)
        if isinstance(value, np.ndarray | np.generic) and value.size <= 256:
            tensor = onnx.numpy_helper.from_array(np.asarray(value), declared.name)
            model.graph.initializer.append(tensor)
            model.graph.input.remove(declared)
    return model.SerializeToString()


class Seeds:
    def __init__(self, folder):
        self.folder = folder
        self.onnx_files = weakref.WeakKeyDictionary()

    def keep(self, target, content):
        if len(content) <= LARGEST:
            (self.folder / target).mkdir(parents=True, exist_ok=True)
            (self.folder / target / hashlib.sha1(content).hexdigest()).write_bytes(content)

    def keep_archive(self, target, content):
        self.keep("zip", content)
        self.keep(target, content)
        try:
            self.keep(target, bundle(unzipped(content)))
        except Exception:  # The tests damage archives in every way.
            return

    def keep_program(self, content):
        self.keep("zip", content)
        for members in pt2_slices.slices(unzipped(content)):
            self.keep("pt2", bundle(members))
            for name, data in members.items():
                if name.endswith(".json") and len(data) < 4000:
                    self.keep("json", data)

    def keep_model(self, model, sources):
        paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
        if not all(path.is_file() for path in paths):
            return
        files = [path.read_bytes() for path in paths] or [bytes(source) for source in sources]
        kind = model.info.format
        if kind == "pt2":
            return self.keep_program(files[0])
        self.keep(READER_OF[kind], files[-1])
        self.keep(
            kind, files[0] if len(files) == 1 else bundle(dict(zip("ab", files, strict=True)))
        )
        if kind == "onnx" and len(files[0]) <= LARGEST:
            self.onnx_files[model] = files[0]

    def keep_file(self, path):
        content = path.read_bytes()
        for target, starts in TARGET_BY_START.items():
            if content.startswith(starts):
                self.keep(target, content)
        if content.startswith(b"PK") and path.suffix != ".pt2":
            self.keep_archive("arrays" if path.suffix == ".npz" else "doctor", content)
        if path.suffix in (".onnx", ".pte"):
            for weights in path.parent.iterdir():
                if weights.suffix in (".ptd", ".data", ".bin") and weights.is_file():
                    self.keep("data_files", bundle({"a": content, "b": weights.read_bytes()}))
        if path.suffix in (".csv", ".tsv", ".txt"):
            self.keep("csv", content[:600])
        if path.suffix == ".safetensors" and len(content) > 8:
            self.keep("checkpoints", content)
            self.keep("json", content[8 : 8 + struct.unpack_from("<Q", content)[0]])

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if "shared" not in item.fixturenames]

    def watch(self):
        load, run = twite.load, twite.Model.run

        def watched_load(source, second=None, **options):
            model = load(source, second, **options)
            sources = source if isinstance(source, tuple | list) else [source, second]
            self.keep_model(model, [each for each in sources if each is not None])
            return model

        def watched_run(model, inputs=None, **options):
            outputs = run(model, inputs, **options)
            if isinstance(inputs, dict) and (content := self.onnx_files.pop(model, None)):
                self.keep("onnx", with_constants(content, inputs))
            return outputs

        twite.load, twite.Model.run = watched_load, watched_run


def main(folder):
    seeds = Seeds(folder)
    seeds.watch()
    python_tests = ROOT / "tests/python"
    tests = [str(path) for name in TESTS.split() for path in python_tests.glob(f"test_{name}.py")]
    with tempfile.TemporaryDirectory() as left:
        status = pytest.main(
            ["-q", f"--basetemp={left}", "-k", "not reference and not damage", *tests], [seeds]
        )
        for path in [*Path(left).rglob("*"), *(ROOT / "tests/faults/models").iterdir()]:
            if path.is_file() and path.stat().st_size < 1 << 20 and os.access(path, os.R_OK):
                seeds.keep_file(path)
    cache = Path(os.environ.get("TWITE_CACHE", ROOT / "build/cache"))
    for path in cache.glob("s*_programs/*.pt2"):
        seeds.keep_program(path.read_bytes())
    for path in cache.glob("*_programs/*.pte"):
        seeds.keep("pte", path.read_bytes())
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
