"""The results as CSV and as Markdown."""

import csv
import io
import re
from dataclasses import astuple, fields

from ..results import Cell, Figures, Results
from .table import Entry, Row, legend, make_entry, make_tables, printable, ratio_text

FIGURES = [field.name for field in fields(Figures) if field.name not in ("rounds_ms", "note")]


def _spreadsheet(value: object) -> object:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(value, float):
        return float(f"{value:.6g}")
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + text


def to_csv(results: Results) -> str:
    """A line for each cell."""
    stream = io.StringIO()
    # Text is quoted, so that a spreadsheet that splits at semicolons leaves it whole.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    names = [field.name for field in fields(Cell)]
    ratios = ["ratio", "ratio_low", "ratio_high"]
    writer.writerow([*names, "emulated", "status", *FIGURES, *ratios, "note"])
    for cell in results.cells:
        entry = make_entry(results, cell)
        status = entry.text
        if entry.figures:
            status = "unchecked" if "unchecked" in entry.marks else "ok"
        values = [*astuple(cell), "yes" if entry.emulated else "no", status]
        values += [getattr(entry.figures, name, None) for name in FIGURES]
        ratio = entry.ratio
        values += [ratio.value if ratio else None]
        values += [ratio.low, ratio.high] if ratio and ratio.is_bounded else [None, None]
        writer.writerow(map(_spreadsheet, [*values, entry.remark]))
    return stream.getvalue()


# What Markdown, with GitHub's additions, would act on. Within a word, "_" is harmless.
_ACTIVE = re.compile(
    r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )"
)


def _escape(text: str) -> str:
    text = _ACTIVE.sub(r"\\\g<0>", printable(text).strip())
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_cell(row: Row, entry: Entry | None) -> str:
    if not entry:
        return ""
    text = entry.marked
    if entry is row.fastest:
        text = text.replace(entry.text, f"**{entry.text}**")
    if entry.ratio:
        text += f"<br>{ratio_text(entry.ratio)}"
    figures = entry.figures
    if figures and figures.top1 is not None and figures.top5 is not None:
        text += f"<br>top-1 {figures.top1:.1%}, top-5 {figures.top5:.1%}"
    return text


def to_markdown(results: Results) -> str:
    """A table for each device, with a column for each runtime."""
    tables = make_tables(results)
    lines = []
    for table in tables:
        lines += [f"### {_escape(table.title)}", ""]
        lines += [_escape(table.description), ""] * bool(table.description)
        grid = [["Model", "Settings", *map(_escape, table.runtimes)]]
        grid += [["---", "---", *["---:"] * len(table.runtimes)]]
        for row in table.rows:
            cells = [_markdown_cell(row, row.entries.get(name)) for name in table.runtimes]
            grid.append([_escape(row.model), _escape(row.settings), *cells])
        if table.means and len(table.rows) > 1:
            means = {name: f"{ratio_text(r)}<br>of {n}" for name, (r, n) in table.means.items()}
            grid.append(["Geometric mean", "", *(means.get(name, "") for name in table.runtimes)])
        lines += [f"| {' | '.join(cells)} |" for cells in grid] + [""]
        if remarks := table.remarks:
            lines += [f"- {_escape(whom)}: {_escape(text)}" for whom, text in remarks] + [""]
    return "\n".join([*lines, _escape(legend(results, tables)), ""])
