"""The sections that `twite-compare` measures: the suite, published TFLite files, and .pte."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from bench.process import WorkerError
from bench.sections import TURN_SECONDS, Settings
from bench.tables import RIVALS, print_costs, print_ratios

if TYPE_CHECKING:  # The package is found only once the build folder is known.
    from twite.compare.results import Figures, Results


def twite_compare(settings: Settings, *arguments: object) -> str:
    """Runs it, and gives what it prints."""
    command = [sys.executable, "-m", "twite.compare", "--environments", settings.peers, *arguments]
    environment = os.environ | {
        "PYTHONPATH": str(settings.build / "python"),
        "TWITE_CACHE": str(settings.cache),
    }
    done = subprocess.run(list(map(str, command)), env=environment, stdout=subprocess.PIPE)
    if done.returncode:
        raise WorkerError(f"twite-compare ended with status {done.returncode}")
    return done.stdout.decode()


def prepared(settings: Settings, model: str, *arguments: object) -> dict[str, str]:
    """Each runtime's file of a model."""
    listing = twite_compare(settings, "--models", model, "--prepare", *arguments).splitlines()
    return {fields[2]: fields[3] for fields in (line.split("\t") for line in listing)}


def measure(settings: Settings, name: str, *arguments: object) -> "Results":
    """The results stay in the build folder, beside their page."""
    from twite.compare.report import load

    file = settings.build / f"bench-{name}.json"
    method = ["--rounds", settings.rounds, "--turn", TURN_SECONDS, "--threads", *settings.threads]
    files = ["-o", file, "--html", file.with_suffix(".html"), "--fresh"]
    twite_compare(settings, *method, *files, *arguments)
    return load(file)


def suite(settings: Settings) -> None:
    precisions = {"f32": "float32", "int8": "int8"}
    results = measure(settings, "suite", "--models", *settings.suite, "--precisions", *precisions)
    for precision, name in precisions.items():
        print_ratios(f"One run in {name}", results, [precision])
    versions = {c.runtime: o.figures.version for c, o in results.outcomes.items() if o.figures}
    print(", ".join(f"{name} {version}" for name, version in versions.items()) + ".")
    costs: dict[str, Callable[[Figures], float]] = {
        "Load and first run in ms": lambda f: (f.load_ms or 0) + (f.first_run_ms or 0),
        "Peak memory in MB": lambda f: (f.peak_memory_bytes or 0) / 1e6,
    }
    for title, cost in costs.items():
        print_costs(title, results, max(settings.threads), cost)


def others(settings: Settings) -> None:
    from twite.compare.suite import OTHERS

    # ExecuTorch has LiteRT's kernels, and takes longest to convert to.
    peers = [name for name in RIVALS if name != "executorch"]
    results = measure(settings, "others", "--models", *OTHERS, "--runtimes", "twite", *peers)
    print_ratios("Networks outside the suite, in float32", results, ["f32"])


def tflite(settings: Settings) -> None:
    if not settings.tflite:
        print("\nThere are no TFLite files to measure: set TWITE_SHARED, or give --tflite.")
        return
    runtimes = ["--runtimes", "twite", "litert"]
    results = measure(settings, "tflite", "--models", *settings.tflite, *runtimes)
    print_ratios("TFLite files in their own types", results, ["f32", "int8"])


def pte(settings: Settings) -> None:
    """Files lowered to XNNPACK, beside ExecuTorch on the same file and Twite on the ONNX one."""
    runtimes = ["--runtimes", "twite:pte", "executorch", "twite:onnx"]
    results = measure(
        settings, "pte", "--models", *settings.suite, *runtimes, "--precisions", "f32", "int8"
    )
    print_ratios("ExecuTorch's files, lowered to XNNPACK", results, ["f32", "int8"])


SECTIONS = {"suite": suite, "others": others, "tflite": tflite, "pte": pte}
