import sys
from pathlib import Path

import pytest

# PySpark takes a main module with no file, as an xdist worker's is, for its own doctests, and exits.
vars(sys.modules["__main__"]).setdefault("__file__", __file__)

pytest.register_assert_rewrite("tests.support")

pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted((Path(__file__).parent / "support").glob("*.py"))
    if path.stem != "__init__"
]
