"""Rewrites the table in docs/operators.md from the list that the library gives."""

import itertools
from pathlib import Path

import twite

PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"
MARK = "<!-- scripts/operator_table.py writes the rest of this page. -->\n"


def table(names: tuple[str, ...]) -> str:
    rows = [f"Twite imports {len(names)} operators.", "", "| | Operators |", "|---|---|"]
    for letter, group in itertools.groupby(sorted(names, key=str.upper), lambda n: n[0].upper()):
        rows.append(f"| {letter} | {', '.join(f'`{name}`' for name in group)} |")
    return "\n".join(rows) + "\n"


def current_page() -> str:
    """The page as it should be."""
    head = PAGE.read_text()
    return head[: head.index(MARK)] + MARK + "\n" + table(twite.supported_operators("onnx"))


if __name__ == "__main__":
    PAGE.write_text(current_page())
