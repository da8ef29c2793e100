"""Checks `twite-compare` itself: against bare timing loops, and with Twite against Twite."""

import os
import subprocess
import sys
from dataclasses import replace
from statistics import median

from bench.inference import measure, twite_compare
from bench.process import ROOT, WorkerError
from bench.sections import Settings, print_head, print_row

MODEL = "mobilenet_v2"
IN_THIS_PYTHON = ("twite", "onnxruntime", "litert")
REPEATS = 7
LOOP_SECONDS = 1.0
ALLOWED = 0.05


def bare_ms(settings: Settings, runtime: str, file: str, threads: int) -> float:
    python = sys.executable if runtime in IN_THIS_PYTHON else settings.peers / "bin/python"
    command = [python, "-m", "bench.bare", runtime, file, threads, LOOP_SECONDS]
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
    listing = twite_compare(settings, "--models", MODEL, "--prepare").splitlines()
    files = {fields[2]: fields[3] for fields in (line.split("\t") for line in listing)}
    pairs: dict[str, list[tuple[float, float]]] = {runtime: [] for runtime in files}
    for _ in range(REPEATS):  # In turn, since the machine's speed drifts.
        results = measure(settings, "fairness", "--models", MODEL)
        for cell, outcome in results.outcomes.items():
            if not outcome.figures:
                raise WorkerError(f"{cell.runtime} has no figure: {outcome.detail}")
            bare = bare_ms(settings, cell.runtime, files[cell.runtime], threads)
            pairs[cell.runtime].append((outcome.figures.median_ms, bare))
    title = f"{MODEL} in twite-compare and in a bare loop, median of {REPEATS}, threads={threads}"
    print_head(title, "Runtime", "twite-compare, ms", "Bare loop, ms", "Ratio of neighbours")
    faults = []
    for runtime, times in pairs.items():
        ours, bare = (median(column) for column in zip(*times, strict=True))
        ratio_of_neighbours = median(a / b for a, b in times)
        print_row([runtime, f"{ours:.3f}", f"{bare:.3f}", f"{ratio_of_neighbours:.3f}"])
        faults += [runtime] * (abs(ratio_of_neighbours - 1) > ALLOWED)

    results = measure(settings, "itself", "--models", MODEL, "--runtimes", "twite", "twite")
    ratio = against_baseline(results, results.cells[1])
    assert ratio
    print(f"\nTwite against itself: {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f}).")
    faults += ["Twite against itself"] * (not ratio.low <= 1 <= ratio.high)
    if faults:
        raise WorkerError(f"out of bounds: {', '.join(faults)}. Is the machine busy?")


SECTIONS = {"fairness": fairness}
