"""`twite train` on tables as people save them."""

import gzip
import re
import unicodedata

import numpy as np
import pytest

from train_shell import ONE_STEP, assert_one_step, linear, predict

CLEAN = """\
width,height,weight,kind
5.1,3.5,1400.25,small bird
4.9,-3.0,1250.5,crow
4.7,3.25,980.0,small bird
0.6,3.1,2100.75,crow
5.0,3.6,1000.0,émeu
5.4,0.125,870.5,émeu
"""
LINES = CLEAN.splitlines()
X = np.array([line.split(",")[:3] for line in LINES[1:]], np.float32)
LABELS = [1, 0, 1, 0, 2, 2]
SEMICOLONS = CLEAN.replace(",", ";")
DECIMAL_COMMAS = SEMICOLONS.replace(".", ",")
HEADLESS = CLEAN.split("\n", 1)[1]


def each_line(change, text=CLEAN):
    return "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


def quote_all(text, separator):
    return each_line(lambda _, line: '"' + line.replace(separator, '","') + '"', text)


@pytest.fixture
def train(tmp_path, save, shell):
    def run(content, *arguments, status=0, features=3):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        model = save(linear([features], 3))
        command = ("train", model, "--data", "data", "-o", "out.onnx", *ONE_STEP, *arguments)
        return shell(*command, status=status)

    return run


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("small bird", '"small bird"').replace(",", "   "),
    "decimal commas": DECIMAL_COMMAS,
    "quoted decimal commas": quote_all(DECIMAL_COMMAS, ";"),
    "thousands points": DECIMAL_COMMAS.replace("1400", "1.400").replace("1000,0", "1.000"),
    "thousands spaces": DECIMAL_COMMAS.replace("1400", "1\u202f400"),
    "thousands commas": CLEAN.replace("1400.25", '"1,400.25"'),
    "exponent": CLEAN.replace("0.125", "+1.25E-01"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "quotes": quote_all(CLEAN, ","),
    "padding": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Birds of 2024\n\n" + CLEAN,
    "padded title": "Birds,,,\n,,,\n" + CLEAN,
    "title with commas": "Birds, measured, in spring, by hand\n\n" + CLEAN,
    "details": "Exported,2024-05-01\nRows,6\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "no header": HEADLESS,
    "title and no header": "Birds\n" + HEADLESS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": each_line(lambda _, line: "," + line),
    "id column": each_line(lambda i, line: f"{i or 'Id'},{line}"),
    "pandas index": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "last id column": each_line(lambda i, line: f"{line},{f'b{i}' if i else 'bird_id'}"),
    "split accents": CLEAN.replace("émeu", unicodedata.normalize("NFD", "émeu"), 1),
    "no-break space": CLEAN.replace("small bird", "small\xa0bird", 1),
    "line break in a cell": CLEAN.replace("small bird", '"small\r\nbird"', 1),
}


@pytest.mark.parametrize("name", SAME)
def test_trains_like_the_clean_table(train, tmp_path, name):
    train(SAME[name])
    assert_one_step(tmp_path / "out.onnx", X, LABELS, 3)
    assert (tmp_path / "out.labels.txt").read_bytes() == "crow\nsmall bird\némeu\n".encode()


REFUSED = {
    "empty cell": (CLEAN.replace("4.9", ""), 'row 3, column "width" is empty'),
    "nan": (CLEAN.replace("4.9", "NaN"), 'row 3, column "width" has "NaN"'),
    "infinity": (CLEAN.replace("4.9", "inf"), 'row 3, .* "inf", which is not a number'),
    "huge": (CLEAN.replace("4.9", "1e39"), "row 3, .* too large"),
    "unit": (CLEAN.replace("4.9", "4.9 cm"), 'row 3, .* "4.9 cm"'),
    "row after blanks": ("\r\n\r\n" + CLEAN.replace("4.9", "x"), "row 5"),
    "bad first row": (CLEAN.replace("5.1,3.5,1400.25", "a,b,c"), 'row 2, .* "a"'),
    "bad first row, no header": (HEADLESS.replace("5.1,3.5,1400.25", "a,b,c"), 'row 1, .* "a"'),
    "short first row, no header": (HEADLESS.replace("5.1,", ""), "row 1 has 3 cells"),
    "only a label, no header": (",,,crow\n" + HEADLESS, "row 1, column 1 is empty"),
    "short row": (CLEAN.replace("4.9,", ""), "row 3 has 3 cells, and the header has 4"),
    "bare decimal comma": (CLEAN.replace("4.9", "4,9"), "row 3 has 5 cells.*quotes"),
    "both marks": (SEMICOLONS.replace("4.9", "4,9"), 'row 2, .*"5.1", but row 3, .*"4,9"'),
    "no label": (CLEAN.replace("crow", "", 1), 'row 3, column "kind" is empty'),
    "n/a label": (CLEAN.replace("crow", "n/a", 1), 'row 3, .* "n/a"'),
    "number among labels": (CLEAN.replace("crow", "7", 1), 'row 3, .* "7", where most .* text'),
    "two spellings": (CLEAN.replace("crow", "Crow", 1), 'row 5, .*"crow", and row 3 has "Crow"'),
    "open quote": (CLEAN.replace("crow", '"crow', 1), "quote that opens in row 3 never closes"),
    "quote over rows": (
        CLEAN.replace("crow", '"crow', 1).replace("0,small bird", '0,small bird"'),
        "row 3, .* takes in the next row",
    ),
    "latin-1": (CLEAN.encode("latin-1"), "row 6, .* not UTF-8"),
    "units": (CLEAN.replace("kind\n", "kind\ncm,cm,g,\n"), 'row 2, .* "cm"'),
    "two headers": ("size,size,mass,name\n" + CLEAN, "rows 1 and 2 both look like the header"),
    "header again": (CLEAN + CLEAN, 'row 8, .* "width"'),
    "numbered header": ("0,1,2,kind\n" + HEADLESS, "row 1 may be the header.*--header-row 1"),
    "years as header": ("2019,2020,2021,kind\n" + HEADLESS * 2, "row 1 may be the header"),
    "totals": (CLEAN + "25.7,10.575,7602,all\n", "row 8 sums up"),
    "named totals": (SAME["id column"] + "Total,4,2,1200,crow\n", "row 8 sums up"),
    "prices": ("a,b,c,price\n1,2,4,$12\n2,3,5,$9\n", r'row 2 has the target "\$12".*units'),
    "masses": ("a,b,c,mass\n1,2,4,12 kg\n2,3,5,9.5kg\n", 'row 2 has the target "12 kg"'),
    "header only": (LINES[0], "no examples"),
    "empty": ("", "empty"),
    "blank": ("\n\n", "blank"),
    "prose": ("one\ntwo\n", "no numbers"),
    "binary": (bytes(range(32)) * 4, "not a CSV"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_names_the_row_and_the_cause(train, tmp_path, name):
    content, message = REFUSED[name]
    stderr = train(content, status=1).stderr
    assert re.search('"data".*' + message, stderr), stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize(("mark", "factor"), [("comma", 1), ("point", 1000)])
def test_asks_whether_a_comma_is_for_decimals(train, tmp_path, mark, factor):
    content = "a;kind\n1,234;x\n2,500;y\n7,125;z\n"
    assert "--decimal" in train(content, features=1, status=1).stderr
    train(content, "--decimal", mark, features=1)
    x = np.array([[1.234], [2.5], [7.125]], np.float32) * factor
    assert_one_step(tmp_path / "out.onnx", x, [0, 1, 2], 3)


def test_is_told_where_the_header_is(train, tmp_path):
    train("0,1,2,kind\n" + HEADLESS, "--header-row", 1)
    assert_one_step(tmp_path / "out.onnx", X, LABELS, 3)
    train("0,1,2,crow\n" + HEADLESS, "--header-row", 0)
    assert_one_step(tmp_path / "out.onnx", np.vstack([np.float32([0, 1, 2]), X]), [0, *LABELS], 3)


@pytest.mark.parametrize(
    ("arguments", "columns"),
    [
        (["--target", "KIND", "--ignore", "note"], [2, 1, 0]),
        (["--target", "1", "--ignore", "5,height"], [2, 0]),
        (["--target", "kind", "--columns", "width,height", "--columns", "weight"], [0, 1, 2]),
    ],
)
def test_chooses_columns(train, tmp_path, arguments, columns):
    content = each_line(lambda i, line: ",".join([*line.split(",")[::-1], "" if i else "note"]))
    train(content, *arguments, features=len(columns))
    assert_one_step(tmp_path / "out.onnx", X[:, columns], LABELS, 3)


def test_says_what_is_wrong_with_the_columns(train):
    assert '"weight", "kind"' in train(CLEAN, "--target", "sort", status=1).stderr
    assert "twice" in train(CLEAN, "--target", "kind", "--ignore", "4", status=1).stderr
    assert "--target" in train(CLEAN, "--target", "width", status=1).stderr
    stderr = train(CLEAN, features=5, status=1).stderr
    assert "[batch, 5]" in stderr
    assert 'inputs: "width", "height", "weight"' in stderr


def test_says_what_it_passed_over(train):
    stdout = train("Birds\n" + SAME["id column"]).stdout
    assert 'row 1, above the table: "Birds"' in stdout
    assert 'left out column "Id"' in stdout
    assert '"crow" (2), "small bird" (2), "émeu" (2)' in stdout


def test_text_stays_text_on_the_terminal(train, tmp_path):
    stdout = train(CLEAN.replace("crow", "\x1b[2J%s").replace("width", "\x07")).stdout
    assert "\\x1b[2J%s" in stdout
    assert not set(stdout) & {"\x1b", "\x07"}
    assert (tmp_path / "out.labels.txt").read_bytes().startswith(b"\x1b[2J%s\n")


def test_iris_trains_as_it_is(shell, shared, tmp_path):
    path = shared / "data/iris/Iris.csv"
    result = shell("train", "--hidden", "32,32", "--data", path, "-o", "iris.onnx")
    assert 'left out column "Id"' in result.stdout
    table = np.loadtxt(path, str, delimiter=",", skiprows=1)
    names = np.array((tmp_path / "iris.labels.txt").read_text().split())
    scores = predict(tmp_path / "iris.onnx", table[:, 1:5].astype(np.float32))
    assert np.mean(names[scores.argmax(1)] == table[:, 5]) >= 0.95
