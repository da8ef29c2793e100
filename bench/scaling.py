"""What ten times the batch or the pixels costs."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import onnx

from bench.inference import prepared
from bench.process import worker
from bench.sections import TURN_SECONDS, Settings, alternate, print_head, print_row, ratio_of

MODELS = ("mobilenet_v1", "mobilenet_v2", "squeezenet1_1", "resnet50")  # They take any size.
SHAPES = ((1, 3, 224, 224), (10, 3, 224, 224), (1, 3, 704, 712))


def write_resized(source: str, shape: tuple[int, ...], target: Path) -> None:
    model = onnx.load(source)
    for axis, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        axis.dim_value = size
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = shape[0]
    del model.graph.value_info[:]
    onnx.save(model, target)


def scaling(settings: Settings) -> None:
    print_head(
        "Ten times the batch or the pixels, against one image of 224 x 224",
        *("Model", "Threads", "Batch: time", "Memory", "Pixels: time", "Memory"),
    )
    for name in (name for name in MODELS if name in settings.suite):
        source = prepared(settings, name, "--runtimes", "twite:onnx").popitem()[1]
        for threads in settings.threads:
            with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
                calls = []
                for index, shape in enumerate(SHAPES):
                    write_resized(source, shape, path := Path(folder, f"{index}.onnx"))
                    calls.append(stack.enter_context(worker("twite", path, threads)))
                turns = [partial(call, "times", TURN_SECONDS) for call in calls]
                one, *larger = alternate(turns, settings.rounds)
                least, *peaks = (call("peak_bytes") for call in calls)
            cells = []
            for rounds, peak in zip(larger, peaks, strict=True):
                cells += [f"{ratio_of(one, rounds)[0]:.1f}x", f"{peak / least:.1f}x"]
            print_row([name, threads, *cells])


SECTIONS = {"scaling": scaling}
