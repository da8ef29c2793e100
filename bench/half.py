"""The cpu backend in 16 bits: its error on trained weights, and its speed."""

import importlib
import platform
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from bench.process import DATA, process
from bench.sections import Settings, alternate, print_head, print_row, ratio_of

PRECISION = "bf16" if platform.machine().lower() in ("x86_64", "amd64") else "f16"
PHOTOS = ("parrot.jpg", "face.jpg", "grace_hopper.bmp", "burger.jpg", "pets.jpg", "owl.jpg")
SENTENCES, TOKENS = 6, 16

Trials = list[list[object]]  # For each run, the arguments that give the tool its inputs.


def trained_models(cache: Path, folder: Path) -> dict[Path, Trials]:
    photos: Trials = [["-i", DATA / "photos" / name] for name in PHOTOS]
    np.save(folder / "ones.npy", np.ones((1, TOKENS), np.int64))
    np.save(folder / "zeros.npy", np.zeros((1, TOKENS), np.int64))
    fixed = [f"-iattention_mask={folder}/ones.npy", f"-itoken_type_ids={folder}/zeros.npy"]
    sentences: Trials = []
    for seed in range(SENTENCES):
        words = np.random.default_rng(seed).integers(1000, 30_000, TOKENS - 2)
        np.save(folder / f"{seed}.npy", np.array([[101, *words, 102]], np.int64))
        sentences.append([f"-iinput_ids={folder}/{seed}.npy", *fixed])
    tflite = DATA / "models/tflite"
    return {
        cache / "trained/resnet18.onnx": [[*each, "--normalize", "imagenet"] for each in photos],
        cache / "hub/minilm.onnx": sentences,
        tflite / "mobilenet_v1_0.25_224_f32.tflite": photos,
        tflite / "mp_face_detection_short_f16.tflite": photos,
        tflite / "mp_selfie_segmentation_f16.tflite": photos,
    }


def error_of(tool: Sequence[object], model: Path, inputs: list[object], precision: str) -> float:
    """The largest difference from float32 in any output, as a share of that output's largest."""
    results = []
    for each in ("f32", precision):
        with tempfile.TemporaryDirectory() as folder:
            command = [*tool, "run", model, *inputs, "-o", folder, "--precision", each, "--strict"]
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
            results.append([np.load(file) for file in sorted(Path(folder).iterdir())])
    return max(float(np.abs(b - a).max() / np.abs(a).max()) for a, b in zip(*results, strict=True))


def print_errors(settings: Settings) -> None:
    print_head(f"Error in {PRECISION}", "Model", "Inputs", "Median", "Worst")
    with tempfile.TemporaryDirectory() as folder:
        for model, trials in trained_models(settings.cache, Path(folder)).items():
            if not model.exists():
                print_row([model.stem, "its file is missing", "", ""])
                continue
            errors = [error_of([settings.tool], model, each, PRECISION) for each in trials]
            print_row([model.stem, len(errors), f"{median(errors):.1e}", f"{max(errors):.1e}"])


def print_speeds(settings: Settings) -> None:
    entrants = [("twite", PRECISION), ("twite", "f32"), ("openvino", PRECISION)]
    print_head(
        f"One run in {PRECISION}, 1 thread",
        *("Model", "Twite, best ms", "In float32", "Ratio", "OpenVINO, best ms", "Ratio"),
    )
    encoder = {"minilm": settings.encoder} if "minilm" in settings.suite else {}
    for name, path in (settings.models | encoder).items():
        with ExitStack() as stack:
            turns = []
            for runtime, precision in entrants:
                arguments = ["bench.half_worker", runtime, str(path), precision, settings.clock]
                python = None if runtime == "twite" else settings.peers / "bin/python"
                worker = process(arguments, f"{runtime} failed on {name}", "time_one", python)
                turns.append(partial(stack.enter_context(worker), "times"))
            ours, *others = alternate(turns, settings.rounds)
        cells = [name, f"{1e3 * min(map(min, ours)):.2f}"]
        for theirs in others:
            ratio = ratio_of(ours, theirs)[0]
            cells += [f"{1e3 * min(map(min, theirs)):.2f}", f"{ratio:.2f}x"]
        print_row(cells)


def half(settings: Settings) -> None:
    twite = importlib.import_module("twite")
    if absent := twite.load(settings.encoder, precision=PRECISION).placement.fallback:
        print(f"\nNothing is measured in 16 bits: {absent}.")
        return
    print_errors(settings)
    print_speeds(settings)


SECTIONS = {"half": half}
