"""What it costs to refuse a model that is too large, and to load one of ten times the nodes."""

import importlib
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.process import ROOT, WorkerError
from bench.sections import Settings, print_head, print_row

SIZES = (2_000, 20_000)
MEMORY_CAP = 10**9
MOST_ROUNDS = 3


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def refusal_seconds(program: Path, model: Path, x: Path) -> float:
    """The CPU time of the whole process."""
    command = [str(part) for part in (program, "run", model, "-i", x, "--threads", 1)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap_memory)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode != 1 or "more than" not in result.stderr:
        raise WorkerError(f"no limit refused {model.stem}: {result.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def load_seconds(path: Path) -> float:
    """With the first call, which binds the sizes and plans the memory."""
    twite = importlib.import_module("twite")
    start = time.process_time()
    with twite.load(path, threads=1) as model:
        model.run({spec.name: np.ones(spec.shape or 1, np.float32) for spec in model.inputs})
        return time.process_time() - start


def limits(settings: Settings) -> None:
    rounds = range(min(settings.rounds, MOST_ROUNDS))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        writer = [sys.executable, str(ROOT / "tests/python/vast_models.py"), name]
        environment = {"PYTHONPATH": str(settings.build / "python")}
        subprocess.run([*writer, *map(str, SIZES)], check=True, env=environment)
        np.save(x := folder / "x.npy", np.ones(1, np.float32))

        print_head(
            "Refusals at the default limits, under a cap of 1 GB", "Model", "Bytes", "CPU ms"
        )
        for path in sorted(folder.glob("*.refused")):
            seconds = min(refusal_seconds(settings.tool, path, x) for _ in rounds)
            print_row([path.stem, f"{path.stat().st_size:,}", f"{1e3 * seconds:.0f}"])

        columns = (f"{size:,} nodes" for size in SIZES)
        print_head("Load and first run, in CPU ms", "Model", *columns, "Ratio")
        for path in sorted(folder.glob(f"*.{SIZES[0]}")):
            small, large = (
                min(load_seconds(path.with_suffix(f".{size}")) for _ in rounds) for size in SIZES
            )
            times = (f"{1e3 * seconds:.0f}" for seconds in (small, large))
            print_row([path.stem, *times, f"{large / small:.1f}x"])


SECTIONS = {"limits": limits}
