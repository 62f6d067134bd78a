"""Every module can be imported, and tests and benchmarks share code through `support` alone."""

import re
from importlib import import_module
from importlib.util import find_spec

import pytest

from support.processes import ROOT

NEED_THE_REGISTRY_EXTRA = (".avro", ".protobuf", ".registry")


@pytest.mark.parametrize("folder", ["pipeline", "producers"])
def test_every_module_imports(folder):
    """`make test-lowest` relies on this for the modules that its other tests do not reach."""
    paths = [path.relative_to(ROOT / folder) for path in (ROOT / folder).rglob("*.py")]
    names = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths}
    if find_spec("fastavro") is None:
        names = {name for name in names if not name.endswith(NEED_THE_REGISTRY_EXTRA)}
    assert names
    for name in sorted(names):
        if not name.endswith("__main__"):
            import_module(name)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("tests", "benchmarks"), ("benchmarks", "tests"), ("support", "tests|benchmarks")],
)
def test_no_module_imports_across(folder, forbidden):
    statement = re.compile(rf"^\s*(from|import) ({forbidden})\b", re.MULTILINE)
    modules = list((ROOT / folder).rglob("*.py"))
    assert modules
    assert [path for path in modules if statement.search(path.read_text())] == []
