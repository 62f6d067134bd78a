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


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize("command", [["replay", "-"], ["mixture", "-"], ["advise", "--help"]])
def test_a_terminal_that_is_not_utf8_gets_escapes(encoding, command):
    ballots = '{"ranking": ["\\u65e5", "b"]}\n' * 100 + '{"ranking": ["b", "\\u65e5"]}\n' * 100
    done = run(
        "rankdrift", *command, input=ballots, env={"PYTHONIOENCODING": encoding}, errors="replace"
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    assert r"\u65e5" in done.stdout or "--help" in command
