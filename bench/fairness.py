"""Checks `twite-compare` itself: against bare timing loops, and with Twite against Twite."""

import os
import subprocess
import sys
from dataclasses import replace

from bench.inference import measure, twite_compare
from bench.process import ROOT, WorkerError
from bench.sections import TURN_SECONDS, Settings, print_head, print_row

MODEL = "mobilenet_v2"
IN_THIS_PYTHON = ("twite", "onnxruntime", "litert")
REPEATS = 7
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
    listing = twite_compare(settings, "--models", MODEL, "--prepare").splitlines()
    files = {fields[2]: fields[3] for fields in (line.split("\t") for line in listing)}
    pairs: dict[str, list[tuple[float, float]]] = {runtime: [] for runtime in files}
    for _ in range(REPEATS):  # In turn, since the machine's speed drifts.
        results = measure(settings, "fairness", "--models", MODEL)
        for cell, outcome in results.outcomes.items():
            if not outcome.figures:
                raise WorkerError(f"{cell.runtime} has no figure: {outcome.detail}")
            bare = bare_ms(settings, cell.runtime, files[cell.runtime], threads)
            pairs[cell.runtime].append((min(outcome.figures.rounds_ms), bare))
    # A shared machine changes speed within a second, and the two cannot take turns so quickly.
    # Others' work only ever adds time, so the best turns differ by what the method itself adds.
    turns = REPEATS * settings.rounds
    title = f"{MODEL} in twite-compare and in a bare loop, best of {turns} turns, threads={threads}"
    print_head(title, "Runtime", "twite-compare, ms", "Bare loop, ms", "Ratio")
    faults = []
    for runtime, times in pairs.items():
        ours, bare = (min(column) for column in zip(*times, strict=True))
        print_row([runtime, f"{ours:.3f}", f"{bare:.3f}", f"{ours / bare:.3f}"])
        faults += [runtime] * (abs(ours / bare - 1) > ALLOWED)

    results = measure(settings, "itself", "--models", MODEL, "--runtimes", "twite", "twite")
    ratio = against_baseline(results, results.cells[1])
    assert ratio
    print(f"\nTwite against itself: {ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f}).")
    faults += ["Twite against itself"] * (not ratio.low <= 1 <= ratio.high)
    if faults:
        raise WorkerError(f"out of bounds: {', '.join(faults)}. Is the machine busy?")


SECTIONS = {"fairness": fairness}
