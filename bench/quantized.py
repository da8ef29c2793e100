"""TFLite files beside LiteRT, whose default kernels are XNNPACK's."""

import os
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

from bench.process import ROOT, WorkerError, worker
from bench.sections import TURN_SECONDS, Settings, alternate, print_head, print_ratio, print_row

RUNTIMES = ("twite", "litert")
COLUMNS = ("File", "Twite, best ms", "LiteRT, best ms", "Speed ratio", "Middle half")
# These get a mean of their own.
QUANTIZED_VISION = {
    "inception_v3_int8",
    "mlperf_resnet8_int8",
    "mobilenet_v1_0.25_128_uint8",
    "mobilenet_v2_1.0_224_int8",
    "ssd_mobilenet_v1_coco_uint8",
}


def default_files(cache: Path) -> list[Path]:
    shared = Path(os.environ.get("TWITE_SHARED", ROOT.parent / "shared"))
    published = sorted(shared.glob("data/models/tflite/*.tflite"))
    return [cache / "tflite/inception_v3_int8.tflite", *published]


def measure(path: Path, threads: int, rounds: int) -> float | None:
    """Prints the file's row. Gives the speed ratio, unless a runtime refuses the file."""
    with ExitStack() as stack:
        try:
            calls = [stack.enter_context(worker(runtime, path, threads)) for runtime in RUNTIMES]
        except WorkerError as error:
            print_row([path.stem, "", "", error, ""])
            return None
        ours, theirs = alternate([partial(call, "times", TURN_SECONDS) for call in calls], rounds)
    return print_ratio(path.stem, ours, theirs, decimals=3)


def quantized(settings: Settings) -> None:
    title = f"TFLite files in their own types, beside LiteRT {metadata.version('ai-edge-litert')}"
    for threads in settings.threads:
        print_head(f"{title}, {threads} thread{'s' * (threads != 1)}", *COLUMNS)
        rows = [(path.stem, measure(path, threads, settings.rounds)) for path in settings.tflite]
        ratios = [(name, ratio) for name, ratio in rows if ratio is not None]
        groups = {
            "quantized vision models": [r for name, r in ratios if name in QUANTIZED_VISION],
            "files": [ratio for _, ratio in ratios],
        }
        for kind, group in groups.items():
            if group:
                mean = f"**{geometric_mean(group):.2f}x**"
                print_row([f"Geometric mean of {len(group)} {kind}", "", "", mean, ""])


SECTIONS = {"quantized": quantized}
