import pytest

import rankdrift
from support.processes import run


@pytest.mark.parametrize(
    "arguments",
    [
        ["worker", "--forgetting", "2"],
        ["worker", "--scale", "huge"],
        ["worker", "--config", "absent.toml"],
        ["tail", "everything"],
    ],
)
def test_bad_usage_is_one_line_and_status_2(arguments):
    result = run("rankdrift", *arguments)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_the_library_offers_its_names_and_loads_neither_faust_nor_matplotlib():
    code = "from rankdrift import *; import sys; print({'faust', 'matplotlib'} & set(sys.modules))"
    assert run("python", "-c", code).stdout == "set()\n"
    assert all(getattr(rankdrift, name).__name__ == name for name in rankdrift.__all__)
