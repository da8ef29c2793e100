"""Measures Twite beside its peers, and prints Markdown. A speed ratio above 1 is Twite's lead.

TWITE_ISA caps Twite's instruction set and the peak that it is held against, but not the peers'.
"""

import argparse
import os
import sys
from pathlib import Path

from bench import fairness, half, inference, java, limits, scaling, training, vulkan
from bench.process import DATA, ROOT, WorkerError
from bench.sections import SECTIONS as DETAILS
from bench.sections import Settings, measure_peak

WITH_SUITE = inference.SECTIONS | scaling.SECTIONS
SECTIONS = WITH_SUITE | DETAILS | half.SECTIONS
SECTIONS |= vulkan.SECTIONS | java.SECTIONS | training.SECTIONS | limits.SECTIONS
CHECKS = fairness.SECTIONS  # Only on request.
MODELS = ["mobilenet_v1", "mobilenet_v2", "squeezenet1_1", "inception_v3", "resnet50", "vgg16"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS | CHECKS, default=list(SECTIONS))
    add(
        "--models",
        nargs="+",
        default=[*MODELS, "minilm"],
        help=f"of {', '.join(MODELS)}, minilm; or .onnx files with one float32 input",
    )
    add("--tflite", nargs="+", type=Path, help="other files for the section `tflite`")
    add("--exporter", choices=["torchscript", "dynamo"], default="dynamo")
    add("--threads", nargs="+", type=positive, default=[1, 2])
    add("--rounds", type=positive, default=10, help="turns that each runtime gets (default: 10)")
    add("--build", type=Path, default=ROOT / "build/release", help="the build folder to measure")
    add("--networks", nargs="+", choices=training.NETWORKS, default=training.NETWORKS)
    add("--dqn-steps", type=positive, default=50_000, help="of each seed (default: 50,000)")
    add("--torch", type=Path, default=ROOT / "build/torch/bin/python", help="a Python with PyTorch")
    add("--peers", type=Path, default=ROOT / "build/peers", help="the peers' Python environment")
    add("--cpu-time", action="store_true", help="time training, 16 bits and Vulkan by CPU time")
    arguments = parser.parse_args()

    folder = Path(os.environ.get("TWITE_CACHE") or ROOT / "build/cache", "models")
    models = {
        name: folder / f"{name}.{arguments.exporter}.onnx" if name in MODELS else Path(name)
        for name in arguments.models
        if name != "minilm"
    }
    tool = arguments.build / "bin/twite"
    texts = [folder.parent / "hub/minilm.onnx", folder / "distilgpt2.onnx"]
    needed = texts * bool({"transformers", "half"} & set(arguments.sections))
    if arguments.sections - (WITH_SUITE | CHECKS).keys():
        needed.append(tool)
    if {"memory", "layers", "half"} & set(arguments.sections):
        needed += models.values()
    tflite = arguments.tflite or sorted(DATA.glob("models/tflite/*.tflite"))
    if (WITH_SUITE | CHECKS | half.SECTIONS).keys() & arguments.sections:
        needed.append(arguments.peers)
    if training.SECTIONS.keys() & arguments.sections:
        needed.append(arguments.torch)
    for path in needed:
        if not path.exists():
            parser.error(f"{path} is missing; `make bench` builds and exports what is needed")
    sys.path.insert(0, str(arguments.build.resolve() / "python"))  # The workers inherit it.
    return arguments.sections, Settings(
        arguments.models,
        models,
        arguments.build.resolve(),
        arguments.peers.absolute(),
        arguments.threads,
        arguments.rounds,
        tool,
        texts[0],
        texts[1],
        tflite=tflite,
        networks=arguments.networks,
        dqn_steps=arguments.dqn_steps,
        cache=folder.parent,
        torch_python=arguments.torch.absolute(),
        clock="process_time" if arguments.cpu_time else "perf_counter",
    )


def main() -> None:
    sections, settings = parse_arguments()
    from twite.compare.local import processor

    print(f"# Twite beside its peers\n\n{processor()}, {len(os.sched_getaffinity(0))} cores.")
    print("Models are float32 and calls are from Python, unless a title says otherwise.")
    if settings.tool.exists():
        isa, gflops = measure_peak(settings.tool)
        print(f"Twite uses {isa}, with which one core peaks at {gflops:.0f} GFLOP/s.")
    try:
        for name in sections:
            (SECTIONS | CHECKS)[name](settings)
    except WorkerError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
