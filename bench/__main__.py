"""Measures Twite beside its peers, and prints Markdown. A speed ratio above 1 is Twite's lead.

TWITE_ISA caps Twite's instruction set and the peak that it is held against, but not the peers'.
"""

import argparse
import os
import platform
import re
import sys
from importlib import metadata
from pathlib import Path

from bench import java, quantized, training, vulkan
from bench.process import ROOT, WorkerError
from bench.sections import SECTIONS as INFERENCE
from bench.sections import Settings, measure_peak

SECTIONS = INFERENCE | quantized.SECTIONS | vulkan.SECTIONS | java.SECTIONS | training.SECTIONS
MODELS = ["mobilenet_v1", "mobilenet_v2", "squeezenet1_1", "inception_v3", "resnet50", "vgg16"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add(
        "--models",
        nargs="+",
        default=MODELS,
        help=f"of {', '.join(MODELS)}; or .onnx files with one float32 input of fixed shape",
    )
    add("--tflite", nargs="+", type=Path, help="other files for the section `quantized`")
    add("--exporter", choices=["torchscript", "dynamo"], default="dynamo")
    add("--threads", nargs="+", type=positive, default=[1, 2])
    add("--rounds", type=positive, default=15, help="turns that each runtime gets (default: 15)")
    add("--build", type=Path, default=ROOT / "build/release", help="the build folder to measure")
    add("--networks", nargs="+", choices=training.NETWORKS, default=training.NETWORKS)
    add("--dqn-steps", type=positive, default=50_000, help="of each seed (default: 50,000)")
    add("--torch", type=Path, default=ROOT / "build/torch/bin/python", help="a Python with PyTorch")
    add("--cpu-time", action="store_true", help="time training and Vulkan by CPU time")
    arguments = parser.parse_args()

    folder = Path(os.environ.get("TWITE_CACHE", ROOT / "build/cache"), "models")
    models = {
        name: folder / f"{name}.{arguments.exporter}.onnx" if name in MODELS else Path(name)
        for name in arguments.models
    }
    peak_program = arguments.build / "bin/twite_peak"
    texts = [folder.parent / "hub/minilm.onnx", folder / "distilgpt2.onnx"]
    needed = [peak_program, *texts * ("transformers" in arguments.sections)]
    if INFERENCE.keys() & arguments.sections:
        needed += models.values()
    tflite = arguments.tflite or quantized.default_files(folder.parent)
    if "quantized" in arguments.sections:
        needed += tflite
    if training.SECTIONS.keys() & arguments.sections:
        needed.append(arguments.torch)
    for path in needed:
        if not path.exists():
            parser.error(f"{path} is missing; `make bench` builds and exports what is needed")
    sys.path.insert(0, str(arguments.build.resolve() / "python"))  # The workers inherit it.
    return arguments.sections, Settings(
        models,
        arguments.threads,
        arguments.rounds,
        peak_program,
        texts[0],
        texts[1],
        tflite=tflite,
        networks=arguments.networks,
        dqn_steps=arguments.dqn_steps,
        cache=folder.parent,
        torch_python=arguments.torch.absolute(),
        clock="process_time" if arguments.cpu_time else "perf_counter",
    )


def processor() -> str:
    """With the family and model, since a virtual machine's name for it may say little."""
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    details = [
        f"{key} {fields[key]}" for key in ("cpu family", "model", "CPU part") if key in fields
    ]
    return f"{fields.get('model name', platform.machine())} ({', '.join(details)})"


def main() -> None:
    sections, settings = parse_arguments()
    isa, gflops = measure_peak(settings.peak_program)
    print(f"# Twite beside ONNX Runtime {metadata.version('onnxruntime')}, LiteRT and PyTorch\n")
    print(f"{processor()}, {len(os.sched_getaffinity(0))} cores.")
    print("Models are float32 and calls are from Python, unless a title says otherwise.")
    print(f"Twite uses {isa}, with which one core peaks at {gflops:.0f} GFLOP/s.")
    try:
        for name in sections:
            SECTIONS[name](settings)
    except WorkerError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
