"""What twite-compare cannot measure. Each function prints one section of Markdown.

A machine's speed drifts, so every comparison is the median of ratios between neighbouring turns.
"""

import importlib
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.process import worker

RUNTIMES = ("twite", "onnxruntime")
COLUMNS = ("Model", "Twite, best ms", "ONNX Runtime, best ms", "Speed ratio", "Middle half")
TURN_SECONDS = 0.1
PROFILE_REPEATS = 10
MATMUL_SIZE = 1024
ENCODER_TOKENS = (16, 128, 512)
PROMPT_TOKENS, DECODED_TOKENS = 32, 16
MB = 1e6


@dataclass(frozen=True)
class Settings:
    suite: list[str]  # What twite-compare takes as models.
    models: dict[str, Path]
    build: Path
    peers: Path
    threads: list[int]
    rounds: int
    tool: Path  # The shell tool.
    encoder: Path
    decoder: Path
    tflite: list[Path]
    networks: list[str]
    dqn_steps: int
    cache: Path
    torch_python: Path
    clock: str  # A function of `time`.


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(columns)
    print("|" + "---|" * len(columns))


def measure_peak(program: Path) -> tuple[str, float]:
    """The instruction set in use, and one core's GFLOP/s with it."""
    peaks = json.loads(subprocess.check_output([program, "bench", "--peak", "--json"]))["peaks"]
    return peaks[0]["isa"], next(peak["gops"] for peak in peaks if peak["precision"] == "f32")


def alternate(turns: Sequence[Callable[[], list[float]]], rounds: int) -> list[list[list[float]]]:
    """For each of `turns`, its results in each round. They take it in turn to go first."""
    results: list[list[list[float]]] = [[] for _ in turns]
    for count in range(rounds):
        for index in range(len(turns))[:: -1 if count % 2 else 1]:
            results[index].append(turns[index]())
    return results


def ratio_of(ours: list[list[float]], theirs: list[list[float]]) -> tuple[float, str]:
    """From each one's times in each round: the median of theirs over ours, and the middle half."""
    ratios = [median(b) / median(a) for a, b in zip(ours, theirs, strict=True)]
    low, middle, high = np.percentile(ratios, [25, 50, 75])
    return float(middle), f"{low:.2f} to {high:.2f}"


def print_ratio(name: str, ours: list[list[float]], theirs: list[list[float]]) -> None:
    """A row of `COLUMNS`."""
    ratio, spread = ratio_of(ours, theirs)
    best = [f"{1e3 * min(map(min, rounds)):.2f}" for rounds in (ours, theirs)]
    print_row([name, *best, f"{ratio:.2f}x", spread])


def memory(settings: Settings) -> None:
    threads = max(settings.threads)
    print_head(
        f"Memory in MB, above the process before it loads, threads={threads}",
        *("Model", "Packed weights", "Arena", "Arena / peak live", "Peak"),
        "1.15 x weights + arena + 10",
    )
    for name, path in settings.models.items():
        with worker(RUNTIMES[0], path, threads) as call:
            peak, report = call("peak_bytes"), call("profile", 1)
        weights, arena = report["weight_bytes"], report["arena_bytes"]
        sizes = [weights, arena, peak, 1.15 * weights + arena + 10 * MB]
        cells = [f"{size / MB:.1f}" for size in sizes]
        print_row([name, *cells[:2], f"{arena / report['peak_live_bytes']:.2f}", *cells[2:]])


def write_matmul(path: Path) -> None:
    shape = (MATMUL_SIZE, MATMUL_SIZE)
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    w = numpy_helper.from_array(np.random.default_rng(0).standard_normal(shape, np.float32), "w")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "m", [x], [y], [w])
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )


def matmul(settings: Settings) -> None:
    gigaflop = 2 * MATMUL_SIZE**3 / 1e9
    title = f"Product of two {MATMUL_SIZE} x {MATMUL_SIZE} matrices, one of them constant, 1 thread"
    print_head(title, "Runtime", "Best GFLOP/s", "The core's peak", "Share of peak")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matmul.onnx")
        write_matmul(path)
        for runtime in RUNTIMES:
            with worker(runtime, path, 1) as call:
                turns: list[Callable[[], list[float]]] = [
                    partial(call, "times", TURN_SECONDS),
                    lambda: [measure_peak(settings.tool)[1]],
                ]
                times, peaks = alternate(turns, settings.rounds)
            rates = [gigaflop / min(turn) for turn in times]  # The peak is a turn's best as well.
            share = median(rate / peak for rate, (peak,) in zip(rates, peaks, strict=True))
            print_row([runtime, f"{max(rates):.1f}", f"{max(peaks)[0]:.1f}", f"{share:.0%}"])


def compare_decoding(name: str, path: Path, threads: int, rounds: int) -> None:
    with worker(RUNTIMES[0], path, threads) as ours, worker(RUNTIMES[1], path, threads) as peer:
        turns = [partial(call, "decode", PROMPT_TOKENS, DECODED_TOKENS) for call in (ours, peer)]
        print_ratio(name, *alternate(turns, rounds))


def transformers(settings: Settings) -> None:
    print_head("Transformers at batch 1, on 1 thread unless a row says otherwise", *COLUMNS)
    path = settings.encoder
    with worker(RUNTIMES[0], path, 1) as ours, worker(RUNTIMES[1], path, 1) as peer:
        for tokens in ENCODER_TOKENS:
            for call in (ours, peer):
                call("use_tokens", tokens)
            turns = [partial(call, "times", TURN_SECONDS) for call in (ours, peer)]
            print_ratio(f"MiniLM-L6, {tokens} tokens", *alternate(turns, settings.rounds))
        tokens = ENCODER_TOKENS[1]
        pairs = [ours("new_and_repeated", tokens, tokens - 1 - i) for i in range(tokens // 2)]
    compare_decoding("distilgpt2, one token with a cache", settings.decoder, 1, settings.rounds)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "distilgpt2.int4.onnx")
        importlib.import_module("twite").quantize(settings.decoder, path, mode="int4")
        for threads in settings.threads:
            name = f"The same with 4-bit weights, {threads} thread{'s' * (threads != 1)}"
            compare_decoding(name, path, threads, settings.rounds)
    extra = median(new / repeated for new, repeated in pairs) - 1
    print(f"\nAt {tokens} tokens, a call with a new length takes {extra:+.1%} over a repeated one.")


def print_steps(title: str, steps: list[dict[str, Any]], peak: float) -> None:
    """A profile, held against `peak` FLOP/s."""
    total = {key: sum(step[key] for step in steps) for key in ("seconds", "multiply_adds")}
    print_head(title, "Step", "Kernel", "Output", "ms", "Share of time", "MMACs", "Share of peak")
    for step in [*steps, {"name": "Total", "kernel": "", "output": "", **total}]:
        seconds, work = step["seconds"], step["multiply_adds"]
        labels = [step[key] for key in ("name", "kernel", "output")]
        times = [f"{1e3 * seconds:.4f}", f"{seconds / total['seconds']:.1%}"]
        rate = [f"{work / 1e6:.1f}", f"{2 * work / seconds / peak:.0%}"] if work else ["", ""]
        print_row(labels + times + rate)


def layers(settings: Settings) -> None:
    threads = min(settings.threads)
    for name, path in settings.models.items():
        before = measure_peak(settings.tool)[1]
        with worker(RUNTIMES[0], path, threads) as call:
            steps = call("profile", PROFILE_REPEATS)["steps"]
        peak = 1e9 * threads * max(before, measure_peak(settings.tool)[1])
        title = f"Layers of {name}, best of {PROFILE_REPEATS} runs, threads={threads}"
        print_steps(title, steps, peak)


SECTIONS = {section.__name__: section for section in (memory, matmul, transformers, layers)}
