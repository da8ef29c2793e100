"""Checks `twite-compare` itself: against bare timing loops, and with Twite against Twite."""

import os
import subprocess
import sys
from dataclasses import replace

from bench.inference import measure, prepared
from bench.process import ROOT, WorkerError
from bench.sections import TURN_SECONDS, Settings, print_head, print_row

MODEL = "mobilenet_v2"
IN_THIS_PYTHON = ("twite", "onnxruntime", "litert")
LEAST_REPEATS, MOST_REPEATS = 4, 20
ALLOWED = 0.05


def bare_ms(settings: Settings, runtime: str, file: str, threads: int) -> float:
    python = sys.executable if runtime in IN_THIS_PYTHON else settings.peers / "bin/python"
    command = [python, "-m", "bench.bare", runtime, file, threads, settings.rounds, TURN_SECONDS]
    variables = {
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(settings.build / "python")]),
        "OMP_NUM_THREADS": str(threads),
        "ORT_DISABLE_TELEMETRY": "1",
    }
    done = subprocess.run(list(map(str, command)), env=os.environ | variables, capture_output=True)
    if done.returncode:
        raise WorkerError(f"the bare loop of {runtime} failed: {done.stderr.decode()[-400:]}")
    return float(done.stdout.split()[-1])


def fairness(settings: Settings) -> None:
    from twite.compare.stats import against_baseline

    threads = min(settings.threads)
    settings = replace(settings, threads=[threads])
    files = prepared(settings, MODEL)
    pairs: dict[str, list[tuple[float, float]]] = {runtime: [] for runtime in files}

    # A shared machine changes speed within a second, and the two cannot take turns so quickly.
    # Others' work only ever adds time, so the best turns come to differ by what the method adds.
    def best(runtime: str) -> list[float]:
        return [min(column) for column in zip(*pairs[runtime], strict=True)]

    def differs(runtime: str) -> bool:
        ours, bare = best(runtime)
        return abs(ours / bare - 1) > ALLOWED

    faults = list(files)
    for repeat in range(1, MOST_REPEATS + 1):
        results = measure(settings, "fairness", "--models", MODEL, "--runtimes", *faults)
        for cell, outcome in results.outcomes.items():
            if not outcome.figures:
                raise WorkerError(f"{cell.runtime} has no figure: {outcome.detail}")
            bare = bare_ms(settings, cell.runtime, files[cell.runtime], threads)
            pairs[cell.runtime].append((min(outcome.figures.rounds_ms), bare))
        if repeat >= LEAST_REPEATS and not (faults := list(filter(differs, faults))):
            break
    title = f"{MODEL} in twite-compare and in a bare loop, best turns, threads={threads}"
    print_head(title, "Runtime", "Turns", "twite-compare, ms", "Bare loop, ms", "Ratio")
    for runtime, times in pairs.items():
        ours, bare = best(runtime)
        cells = (f"{value:.3f}" for value in (ours, bare, ours / bare))
        print_row([runtime, len(times) * settings.rounds, *cells])

    results = measure(settings, "itself", "--models", MODEL, "--runtimes", "twite", "twite")
    ratio = against_baseline(results, results.cells[1])
    assert ratio
    print(f"\nTwite against itself: {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f}).")
    faults += ["Twite against itself"] * (not ratio.low <= 1 <= ratio.high)
    if faults:
        raise WorkerError(f"out of bounds: {', '.join(faults)}. Is the machine busy?")


SECTIONS = {"fairness": fairness}
