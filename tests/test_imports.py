"""Tests and benchmarks share code through `support` alone."""

import re

import pytest

from support.processes import ROOT


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("tests", "benchmarks"), ("benchmarks", "tests"), ("support", "tests|benchmarks")],
)
def test_no_module_imports_across(folder, forbidden):
    statement = re.compile(rf"^\s*(from|import) ({forbidden})\b", re.MULTILINE)
    modules = list((ROOT / folder).rglob("*.py"))
    assert modules
    assert [path for path in modules if statement.search(path.read_text())] == []
