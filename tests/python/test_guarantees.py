"""Each guarantee in docs/guarantees.md names tests, and they exist."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/guarantees.md").read_text(encoding="utf-8")
NAMED = re.compile(r"`(\w+\.(?:py|cpp|java))::(\w+)`")
DECLARATIONS = {
    ".py": r"^def {}\(",
    ".cpp": r"^TEST\w*\(\w+,\s+{}\)",
    ".java": r"@\w*Test\b[^;]*? void {}\(",
}


def test_each_row_names_a_test():
    rows = re.findall(r"^\| (?!What holds).*", PAGE, re.MULTILINE)
    assert rows
    assert [row for row in rows if not NAMED.search(row)] == []


def test_each_named_test_exists():
    def exists(name, test):
        pattern = DECLARATIONS[Path(name).suffix].format(test)
        files = [*ROOT.glob(f"tests/**/{name}"), *ROOT.glob(f"java/*/src/test/**/{name}")]
        return any(re.search(pattern, file.read_text("utf-8"), re.MULTILINE) for file in files)

    assert [named for named in NAMED.findall(PAGE) if not exists(*named)] == []


def test_each_named_target_exists():
    tasks = re.findall(r"^task_([\w-]+)\(", (ROOT / "scripts/task").read_text(), re.MULTILINE)
    assert set(re.findall(r"`make ([\w-]+)`", PAGE)) <= set(tasks)
