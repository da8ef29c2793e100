"""Calls from Java, timed by JMH, beside ONNX Runtime's Java API and beside Twite from C."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.process import ROOT, WorkerError
from bench.sections import Settings, alternate, print_head, print_row

BUILT = ROOT / "build/java/twite-bench"
TURN_SECONDS = 0.3
WARM_UP_TURNS = 8
FROM_C = "c"
# Each row's name, and the row that its time is divided by.
ROWS = {
    FROM_C: ("Twite from C", None),
    "twiteReusing": ("Twite, reusing tensors", FROM_C),
    "peerReusing": ("ONNX Runtime, reusing direct buffers", "twiteReusing"),
    "twitePlain": ("Twite, new tensors", FROM_C),
    "peerPlain": ("ONNX Runtime, new tensors", "twitePlain"),
}


def write_perceptron(path: Path, *sizes: int) -> None:
    random = np.random.default_rng(0)
    nodes, weights, name = [], [], "x"
    for layer, (taken, given) in enumerate(pairwise(sizes)):
        if layer > 0:
            nodes.append(helper.make_node("Relu", [name], [name := f"relu{layer}"]))
        names = [f"weight{layer}", f"bias{layer}"]
        for each, shape in zip(names, [(given, taken), (given,)], strict=True):
            values = random.standard_normal(shape, np.float32) / taken**0.5
            weights.append(numpy_helper.from_array(values, each))
        nodes.append(helper.make_node("Gemm", [name, *names], [name := f"dense{layer}"], transB=1))
    x, y = (
        helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, (1, size))
        for each, size in (("x", sizes[0]), (name, sizes[-1]))
    )
    graph = helper.make_graph(nodes, "perceptron", [x], [y], weights)
    opset = helper.make_opsetid("", 17)
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[opset]), path)


def command(row: str, model: Path, build: Path) -> list[str]:
    if row == FROM_C:
        return [str(build / "bin/twite_call"), str(model)]
    path = os.pathsep.join([str(BUILT / "classes"), (BUILT / "classpath").read_text()])
    properties = [f"-Dmodel={model}", f"-Dtwite.library.path={build / 'lib/libtwite.so'}"]
    return ["java", "-Djmh.ignoreLock=true", *properties, "-cp", path, "dev.twite.bench.Turns", row]


@contextmanager
def subject(arguments: list[str]) -> Iterator[Callable[[float], list[float]]]:
    """Gives a function from a turn's seconds to a call's nanoseconds, garbage and first result."""
    pipe = subprocess.PIPE
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, env=environment, text=True) as child:

        def turn(seconds: float) -> list[float]:
            assert child.stdin and child.stdout
            print(seconds, file=child.stdin, flush=True)
            answer = child.stdout.readline()
            if not answer:
                raise WorkerError(f"{arguments[-1]} failed (status {child.wait()})")
            return [float(number) for number in answer.split()]

        try:
            yield turn
        finally:
            child.kill()


def measure(name: str, model: Path, settings: Settings) -> None:
    build = settings.build
    with ExitStack() as stack:
        turns = [
            partial(stack.enter_context(subject(command(row, model, build))), TURN_SECONDS)
            for row in ROWS
        ]
        alternate(turns, min(WARM_UP_TURNS, settings.rounds))
        rounds = dict(zip(ROWS, map(np.array, alternate(turns, settings.rounds)), strict=True))
    answers = [turns[0, 2] for turns in rounds.values()]
    if not np.allclose(answers, answers[0], rtol=1e-3, atol=1e-4):
        raise WorkerError(f"the answers for {name} differ: {answers}")

    title = f"{name} from Java, one call from float[] to float[], 1 thread"
    print_head(title, "Call", "Median µs", "Time ratio", "Middle half", "To", "Garbage, bytes")
    for row, (label, base) in ROWS.items():
        times, garbage = rounds[row][:, 0], rounds[row][:, 1]
        ratio = ["", "", ""]
        if base is not None:
            low, middle, high = np.percentile(times / rounds[base][:, 0], [25, 50, 75])
            ratio = [f"{middle:.3f}x", f"{low:.3f} to {high:.3f}", ROWS[base][0]]
        print_row([label, f"{median(times) / 1e3:.2f}", *ratio, f"{median(garbage):.0f}"])


def java(settings: Settings) -> None:
    if not (BUILT / "classpath").exists():
        raise WorkerError(f"{BUILT} is missing; `make bench` builds it")
    with tempfile.TemporaryDirectory() as folder:
        write_perceptron(small := Path(folder, "perceptron.onnx"), 4, 64, 64, 2)
        measure("4-64-64-2", small, settings)
    measure("MobileNetV2", settings.cache / "models/mobilenet_v2.torchscript.onnx", settings)
    print("\nThe garbage includes JMH's own in each turn, which shows where a turn has few calls.")


SECTIONS = {"java": java}
