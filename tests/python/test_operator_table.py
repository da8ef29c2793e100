"""docs/operators.md lists what the library imports."""

import runpy
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "operator_table.py"


def test_the_page_is_current():
    script = runpy.run_path(str(SCRIPT))
    assert script["PAGE"].read_text() == script["current_page"](), "run `make operators`"
