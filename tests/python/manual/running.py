"""Running the samples that become programs."""

import subprocess

from manual.pages import shortened


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_python(python, blocks, given=""):
    """Runs the blocks one after another in a new process, which starts in the current folder."""
    code = [given]
    if not any("import twite" in block.text or "import torch" in block.text for block in blocks):
        code.insert(0, "import numpy as np\nimport twite")
    for block in blocks:  # The blank lines make a traceback show the page's own lines.
        text = "\n" * block.line + shortened(block.text)
        code.append(f"exec(compile({text!r}, {block.page!r}, 'exec'))")
    printed = output(python, "-c", "\n".join(code))
    for block in blocks:
        block.check_prints(printed)
