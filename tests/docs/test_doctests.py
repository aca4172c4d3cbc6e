"""Runs the docstrings' examples from the package that is imported, which may be an installed copy."""

import doctest
import importlib
from pathlib import Path

import pytest

import handful

PACKAGE = Path(handful.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if b">>> " in path.read_bytes()
]


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_examples_give_what_they_show(name, here):
    results = doctest.testmod(importlib.import_module(name), verbose=False)
    assert results.attempted and not results.failed
