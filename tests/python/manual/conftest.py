from pathlib import Path

import pytest
import twite

from manual.files import lay_out


@pytest.fixture
def stage(request, tmp_path, monkeypatch):
    """Lays out the files that some code names in the test's folder, and goes there."""

    def enter(*code):
        lay_out(tmp_path, "\n".join(code), lambda: request.getfixturevalue("shared"))
        monkeypatch.chdir(tmp_path)

    # A software GPU would take seconds to compile its shaders. Without it, the CPU answers.
    monkeypatch.setenv("VK_ICD_FILENAMES", "/dev/null/none")
    monkeypatch.setenv("TWITE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(twite.__file__).resolve().parents[1]))
    return enter
