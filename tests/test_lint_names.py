"""The check of the source's names, which `make lint` runs."""

import pytest

from support.lint_names import violations


def found_in(root, source):
    """The violations when `source` is a module of `app.engine`, beside the package `app.models`."""
    for path, text in {"models/clock.py": "class Clock: ...", "engine/new.py": source}.items():
        file = root / "app" / path
        file.parent.mkdir(parents=True)
        file.write_text(text)
    return list(violations([root]))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("from app.models.clock import _MOST", "app.models.clock._MOST, which is private"),
        ("from app.models._compile import kernel", "app.models._compile.kernel, which is private"),
        ("from app.models import _compile", "app.models._compile, which is private"),
        ("import app.models._compile", "app.models._compile, which is private"),
        ("from ..models.clock import _MOST", "app.models.clock._MOST, which is private"),
        ("def f():\n from numba import _helper", "numba._helper, which is private"),
        ("class Clock: ...", "the class Clock is also defined at"),
    ],
)
def test_a_private_import_or_a_second_class_of_one_name_is_refused(tmp_path, source, words):
    (violation,) = found_in(tmp_path, source)
    assert words in violation
    assert "new.py" in violation


@pytest.mark.parametrize(
    "source",
    [
        "from app.models.clock import Clock as _Clock",
        "from app.engine.other import _MOST",
        "from ._other import name",
        "from app import __version__",
        "class _State: ...\nclass _State: ...",
    ],
)
def test_a_package_may_use_its_own_private_names(tmp_path, source):
    assert found_in(tmp_path, source) == []
