"""Rewrites the table in docs/operators.md from the list that the library gives."""

import itertools
import re
from pathlib import Path

import twite

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"
MARK = "<!-- scripts/operator_table.py writes the rest of this page. -->\n"


def row_title(name: str) -> str:
    """The first letter of a standard operator, and the domain of any other."""
    domain = name.rpartition(":")[0]
    return f"`{domain}`" if domain else name.lstrip("_")[0].upper()


def table(names: tuple[str, ...]) -> str:
    rows = [f"Twite imports {len(names)} operators.", "", "| | Operators |", "|---|---|"]
    ordered = sorted(names, key=lambda name: (":" in name, name.lstrip("_").upper(), name))
    for title, group in itertools.groupby(ordered, row_title):
        cells = (f"`{name.rpartition(':')[2]}`" for name in group)
        rows.append(f"| {title} | {', '.join(cells)} |")
    return "\n".join(rows) + "\n"


def aten_table(names: tuple[str, ...]) -> str:
    """Each name stands for its overloads, so `add.Tensor` and `add.Scalar` are `add`."""
    qualified = (
        re.sub(r"^(dim_order_ops|quantized_decomposed|torchao)\.", r"\1:", name) for name in names
    )
    return table(tuple({name.partition(".")[0] for name in qualified}))


def current_page() -> str:
    """The page as it should be."""
    head = PAGE.read_text()
    onnx = table(twite.supported_operators("onnx"))
    aten = aten_table(twite.supported_operators("pt2"))
    tflite = table(twite.supported_operators("tflite"))
    caffe2 = table(twite.supported_operators("caffe2"))
    others = f"## TFLite\n\n{tflite}\n## ATen\n\n{aten}\n## Caffe2\n\n{caffe2}"
    return f"{head[: head.index(MARK)]}{MARK}\n{onnx}\n{others}"


if __name__ == "__main__":
    PAGE.write_text(current_page())
