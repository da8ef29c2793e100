"""Test models with seeded weights, exported from PyTorch by `make slow` and `make bench`."""

import os
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("TWITE_CACHE") or ROOT / "build/cache")

# The suite's networks come from the Python package, whose native module these environments lack.
_package = sys.modules.setdefault("twite", ModuleType("twite"))
_package.__path__ = [str(ROOT / "python/twite")]
