"""Estimates each hot Arm loop's share of peak with llvm-mca, from the objects of an arm64 build.

    python3 bench/arm_loops.py build/arm64 [--show PART_OF_A_TITLE]

A loop's peak is the pace at which the core's model could issue its arithmetic alone.
"""

import argparse
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CORES = ("cortex-a55", "cortex-a510", "neoverse-n1", "neoverse-v2")
WITH_I8MM = ("cortex-a510", "neoverse-v2")
TURNS = 100
FMA = r"fmla"
FLOATS = r"fmla|fmls|fmul|fadd|fsub"
WIDENING = r"smlal2?|smull2?"


@dataclass(frozen=True)
class Loop:
    title: str
    source: str  # Under src/backends/cpu.
    function: str  # A part of its name.
    arithmetic: str  # A pattern for the mnemonics that count as work.
    cores: tuple[str, ...] = CORES


LOOPS = (
    Loop("Float product", "kernels/neon", "dot<5, 4, false>", FMA),
    Loop("Lone row", "kernels/neon", "dot_vector<4>", FMA),
    Loop("Attention and training, product", "kernels/neon", "dot<5, 4, true>", FMA),
    Loop("Attention, exponentials", "kernels/neon", "exp_columns", FLOATS),
    Loop("Depthwise 3x3", "kernels/neon", "depthwise_row<3, 1, 7>", FMA),
    Loop("Depthwise 3x3, stride 2", "kernels/neon", "depthwise_row<3, 2, 7>", FMA),
    Loop("Depthwise 5x5", "kernels/neon", "depthwise_row<5, 1, 7>", FMA),
    Loop("Winograd, product", "winograd/neon", "multiply_terms<8, 2>", FMA),
    Loop("Winograd, inputs", "winograd/neon", "transform_patch<3, 3>", FLOATS),
    Loop("Winograd, results", "winograd/neon", "finish_patches<3, 3>", FLOATS),
    Loop("`f16` product", "half_product/fp16", "Multiply<5, 4>::run", FMA),
    Loop("Int8 product, NEON", "int8_product/neon", "Direct, 4, 4>", WIDENING),
    Loop("Int8 product, dot product", "int8_product/dotprod", "Direct, 4, 4>", "sdot"),
    Loop("Int8 product, i8mm", "int8_product/i8mm", "Direct, 6, 4>", "smmla", WITH_I8MM),
    Loop("Int8 depthwise 3x3, NEON", "int8_depthwise/neon", "Singles, 1>", WIDENING),
    Loop("Int8 depthwise 3x3, dot product", "int8_depthwise/dotprod", "Quads<1ul>, 1>", "sdot"),
    Loop("4-bit row, NEON", "narrow_weights/neon", "Widening, 4>>", WIDENING),
    Loop("4-bit row, dot product", "narrow_weights/dotprod", "ByLane, 4>>", "sdot"),
)


def output_of(*command: str, given: str | None = None) -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


@cache
def functions_of(file: Path) -> dict[str, dict[int, str]]:
    """Each function's instructions, by their addresses."""
    functions: dict[str, dict[int, str]] = {}
    code: dict[int, str] = {}
    for line in output_of("llvm-objdump-19", "-dC", "--no-show-raw-insn", str(file)).splitlines():
        if head := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            code = functions.setdefault(head[1], {})
        elif found := re.match(r" *([0-9a-f]+):\s+([^</]*)", line):
            code[int(found[1], 16)] = " ".join(found[2].split())
    return functions


def work_in(body: list[str], loop: Loop) -> list[str]:
    return [line for line in body if re.fullmatch(loop.arithmetic, line.split()[0])]


def hottest_body(build: Path, loop: Loop) -> list[str]:
    """The loop with the most arithmetic, where each instruction counts for its innermost loop."""
    (file,) = build.glob(f"src/**/backends/cpu/{loop.source}.cpp.o")
    code = next((code for name, code in functions_of(file).items() if loop.function in name), None)
    if code is None:
        raise SystemExit(f"{file} has no function {loop.function}.")
    spans = [
        range(int(branch[2], 16), end + 1)
        for end, line in code.items()
        if (branch := re.fullmatch(r"(b\.\w+|b|[ct]bn?z) .*0x([0-9a-f]+)", line))
    ]
    tightest = Counter(
        min((span for span in spans if at in span), key=len, default=range(0))
        for at, line in code.items()
        if work_in([line], loop)
    )
    hottest = next(span for span, _ in tightest.most_common() if span)
    return [line for at, line in code.items() if at in hottest]


def simulate(body: list[str], core: str, figure: str) -> float:
    report = output_of(
        "llvm-mca-19",
        "-mtriple=aarch64",
        f"-mcpu={core}",
        f"-iterations={TURNS}",
        "--all-views=false",
        "--summary-view",
        given="\n".join(body),
    )
    return float(report.split(f"{figure}:")[1].split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--show", help="print the assembly of the loops with this in their title")
    arguments = parser.parse_args()
    if arguments.show is not None:
        for loop in LOOPS:
            if arguments.show in loop.title:
                print(f"// {loop.title}", *hottest_body(arguments.build, loop), sep="\n")
        return

    print("| Loop | Arithmetic / instructions | Stack accesses |", " | ".join(CORES), "|")
    print("|" + "---|" * (3 + len(CORES)))
    for loop in LOOPS:
        body = hottest_body(arguments.build, loop)
        work = work_in(body, loop)
        cells = [loop.title, f"{len(work)} / {len(body)}", str(sum("[sp" in x for x in body))]
        for core in CORES:
            if core in loop.cores:
                least = simulate(work, core, "Block RThroughput") * TURNS
                cells.append(f"{100 * least / simulate(body, core, 'Total Cycles'):.0f}")
            else:
                cells.append("")
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
