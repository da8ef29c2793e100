"""The results file, the reports, and the comparison of two files. tests/browser has the page's."""

import csv
import io
import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from twite.compare import report
from twite.compare.report.page import to_html
from twite.compare.report.table import TIMES, digits
from twite.compare.report.text import to_csv, to_markdown
from twite.compare.results import Cell, Outcome, Reason, Results, UsageError

from compare_samples import NAMES, figures, make_results, named, typical

STORED = Path(__file__).parents[1] / "stored/comparisons/1/results.json"
CRASH = Outcome(reason=Reason.CRASHED, detail="SIGSEGV")
each_name = pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.shape, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.shape.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.texts.append(data.strip())


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(results, stream=None):
    stream = stream or io.StringIO()
    report.show(results, stream)
    return stream.getvalue()


def progress(results, stream):
    """What an observer prints, as the rows of `results` come one by one."""
    growing = Results(results.cells, results.baseline, devices=results.devices)
    observer = report.make_observer(stream)
    observer.begin(growing)
    for row in dict.fromkeys(cell.row for cell in results.cells):
        cells = [cell for cell in results.outcomes if cell.row == row]
        observer.activity(cells[0], "round 1 of 7")
        growing.outcomes |= {cell: results.outcomes[cell] for cell in cells}
        observer.finished(cells)
    observer.end()
    return stream.getvalue()


def test_a_file_of_version_1_opens():
    results = report.load(STORED)
    twite, peer, crashed, waiting = results.cells
    assert twite == Cell("net", "twite", "cpu", "int8", 4, "adb:A1")
    assert (results.baseline, results.method) == ("twite", {"rounds": 3})
    assert results.devices["adb:A1"].emulated
    assert results.outcomes[twite].figures.rounds_ms == (2.1, 2.0, 1.9)
    assert results.outcomes[twite].figures.peak_memory_bytes == 5_000_000
    assert results.outcomes[peer].figures.error is None
    assert results.outcomes[crashed] == CRASH
    assert waiting not in results.outcomes


@pytest.mark.parametrize("results", [typical(), named("a\n\x1b\udcff")], ids=["typical", "odd"])
def test_saving_loses_nothing(results, tmp_path):
    file = tmp_path / "new/results.json"
    report.save(results, file)
    assert report.load(file) == results
    assert "Infinity" not in file.read_text()
    report.export(results, {key: tmp_path / key for key in ("csv", "markdown", "html")})
    assert sorted(os.listdir(tmp_path)) == ["csv", "html", "markdown", "new"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    file = tmp_path / "results.json"
    file.write_bytes(STORED.read_bytes())

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match=r"cannot write .*No space left"):
        report.save(typical(), file)
    assert os.listdir(tmp_path) == ["results.json"]
    assert file.read_bytes() == STORED.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format_version": 1', '"format_version": 2', "format version 2.*upgrade twite"),
        ('"twite-compare"', '"other"', "not a results file"),
        ('"cells": [', '"cells": [[', "damaged: Expecting"),
        ('"cells"', '"sells"', "damaged: cells is not a list"),
        ('"threads": 4', '"threads": "4"', r"cells\[0\].threads is not a number"),
        ('"threads": 4', '"threads": 4.5', "threads is not a whole number"),
        ('"median_ms": 2.0', '"median_ms": NaN', r"cells\[0\].figures.median_ms is not a number"),
        ("2.1,", "0,", "a time of 0"),
        ('"crashed"', '["crashed"]', r"cells\[2\].reason is unknown"),
        ('"runtime": "ncnn"', '"runtime": "twite"', "a cell twice"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_kept(tmp_path, old, new, words):
    file, text = tmp_path / "results.json", STORED.read_text().replace(old, new)
    file.write_text(text)
    with pytest.raises(UsageError, match=words):
        report.load(file)
    with pytest.raises(UsageError, match=words):
        report.save(typical(), file)
    assert file.read_text() == text


def test_no_wrong_value_gets_past_the_reader(tmp_path):
    document, file, refused = json.loads(STORED.read_text()), tmp_path / "results.json", 0
    first = document["cells"][0]
    for part in document, document["devices"]["adb:A1"], first, first["figures"]:
        for key, good in list(part.items()):
            for part[key] in None, -1, 0, 1e300, "", [], {}, [None]:
                file.write_text(json.dumps(document))
                try:
                    results = report.load(file)
                except UsageError:
                    refused += 1
                else:
                    assert to_csv(results) and to_markdown(results)
            part[key] = good
    assert refused > 100


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.012345, "0.0123"), (9.999, "10.0"), (12345.6, "12346")]
)
def test_digits(value, text):
    assert digits(value) == text


def test_the_csv_has_a_line_for_each_cell():
    lines = list(csv.DictReader(io.StringIO(to_csv(report.load(STORED)))))
    assert [line["status"] for line in lines] == ["ok", "unchecked", "crashed", "not run yet"]
    assert [line["median_ms"] for line in lines] == ["2.0", "4.0", "", ""]
    assert [line["ratio"] for line in lines] == ["", "2.0", "", ""]
    assert {(line["emulated"], line["ratio_high"]) for line in lines} == {("yes", "")}
    assert lines[2]["note"] == "SIGSEGV"


def test_markdown_has_times_ratios_and_reasons():
    outcomes = {("a_b", "twite"): figures(2), ("a_b", "x"): figures(3), ("a_b", "y"): CRASH}
    text = to_markdown(make_results(outcomes))
    cells = f"**2.00 ms** | 3.00 ms<br>1.50{TIMES} (1.50 to 1.50) | crashed"
    assert f"| a_b | cpu, f32, 1 thread | {cells} |" in text
    assert "crashed: SIGSEGV" in text


@pytest.mark.parametrize(
    "write", [shown, to_markdown, to_html, lambda results: progress(results, io.StringIO())]
)
def test_emulated_and_unchecked_times_are_marked(write):
    outcomes = {
        ("a", "twite", "one"): figures(123),
        ("a", "twite", "two"): figures(456, error=None),
    }
    text = " ".join(re.sub("<[^>]*>", "", write(make_results(outcomes, ["one"]))).split())
    assert set(re.findall(r"123 ms \(?(\w*)", text)) == {"emulated"}
    assert set(re.findall(r"456 ms \(?(\w*)", text)) == {"unchecked"}


@each_name
def test_names_stay_text_in_the_csv(name):
    line = next(csv.DictReader(io.StringIO(to_csv(named(name)))))
    for key in "model", "runtime", "device", "version", "note":
        assert line[key].removeprefix("'").strip() == name.strip()
        assert line[key].strip()[0] not in "=+-@"


@each_name
def test_names_stay_text_in_markdown_and_the_page(name):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for write in to_html, lambda results: markdown.render(to_markdown(results)):
        page = Parsed(write(named(name)))
        assert page.shape == Parsed(write(named("plain"))).shape
        assert page.texts.count(name.strip()) >= 3


@each_name
def test_names_stay_text_in_the_terminal(name, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "900")
    for text in shown(named(name)), progress(named(name), io.StringIO()):
        assert text.count(name.strip()) >= 6
    assert progress(named(name), Terminal()).count(name.strip()) >= 6


def test_a_name_cannot_command_the_terminal():
    results = named("a\x1b[2J\nb")
    for text in shown(results), progress(results, io.StringIO()), to_csv(results):
        assert "a\\x1b[2J\\nb" in text
        assert "\x1b" not in text


def test_progress_is_plain_lines_where_there_is_no_terminal():
    lines = progress(typical(), io.StringIO()).splitlines()
    assert len(lines) == 25
    assert lines[0] == "[1/26] mobilenet_v2 (cpu, f32, 1 thread), twite on local: 4.00 ms"
    assert lines[21].endswith("ncnn on local: unsupported operator: Gather")


@pytest.mark.parametrize("width", [60, 250])
def test_a_terminal_gets_a_live_table_that_fits(monkeypatch, width):
    for key, text in {"TERM": "xterm", "COLUMNS": str(width), "LINES": "30"}.items():
        monkeypatch.setenv(key, text)
    frames = progress(typical(), Terminal()).split("\r")
    assert any("8 of 26 cells" in f and "4.00 ms" in f and "round 1 of 7" in f for f in frames)
    assert max(frame.count("\n") for frame in frames) < 30
    lines = re.sub(r"\x1b\[[\d;]*m", "", shown(typical(), Terminal())).splitlines()
    assert max(map(len, lines)) <= width
    assert any("4.00 ms" in line and "4.68 ms" in line for line in lines) == (width == 250)


def test_the_report_command(tmp_path, capsys):
    assert report.COMMANDS["report"]([str(STORED)]) == 0
    assert "4.00 ms (emulated, unchecked)" in capsys.readouterr().out
    assert report.COMMANDS["report"]([str(STORED), "--html", f"{tmp_path}/a.html"]) == 0
    assert "<h2" in (tmp_path / "a.html").read_text()
    file = tmp_path / "results"
    file.write_bytes(STORED.read_bytes())
    with pytest.raises(UsageError, match=r"--csv: .* needs a file name of its own"):
        report.COMMANDS["report"]([str(file), "--csv", str(file)])


@pytest.fixture
def diff(tmp_path, capsys):
    def run(old, new, *flags):
        report.save(old, tmp_path / "old.json")
        report.save(new, tmp_path / "new.json")
        status = report.COMMANDS["diff"]([f"{tmp_path}/old.json", f"{tmp_path}/new.json", *flags])
        return status, capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("old", "new", "flags", "status", "verdict"),
    [
        (figures(10), figures(10), [], 0, "no clear change"),
        (figures(10), figures(11), [], 1, "slower"),
        (figures(10), figures(11), ["--threshold", "20"], 0, "no clear change"),
        (figures(10), figures(10.3), [], 0, "no clear change"),
        (figures(10), figures(10.3), ["--threshold", "0"], 1, "slower"),
        (figures(10, spread=0.2), figures(11, spread=0.2), [], 0, "no clear change"),
        (figures(10, rounds=2), figures(11, rounds=2), [], 0, "too few rounds to tell"),
        (figures(10), figures(5), [], 0, "faster"),
        (figures(10), CRASH, [], 1, "now fails"),
        (figures(10), None, [], 1, "not finished"),
        (CRASH, figures(10), [], 0, "now runs"),
        (CRASH, CRASH, [], 0, "no figure in either"),
    ],
)
def test_regressions(diff, old, new, flags, status, verdict):
    found, text = diff(*(make_results({("a", "twite"): each}) for each in (old, new)), *flags)
    assert found == status
    assert text.endswith(f"{['No regression', 'Regression'][status]} ({verdict}: 1).\n")


def test_emulated_times_are_not_compared_but_failures_count(diff):
    old, slow, bad = (
        make_results({("a", "twite"): each}, ["local"]) for each in (figures(1), figures(9), CRASH)
    )
    assert (diff(old, slow)[0], diff(old, bad)[0]) == (0, 1)


def test_files_of_different_runs(diff):
    one = make_results({("a", "twite"): figures(1), ("[b]", "twite"): figures(1)})
    other = make_results({("[b]", "twite"): figures(1)})
    other.method["rounds"] = 9
    text = diff(one, other)[1]
    assert "[b] (cpu" in text
    assert "differ in their method: rounds" in text
    assert "only the old file has, which are left out: 1" in text
    with pytest.raises(UsageError, match="no cell in common"):
        diff(one, typical())
