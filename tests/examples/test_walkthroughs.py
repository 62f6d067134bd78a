"""The walk-throughs' commands print what the pages say that they do."""

import doctest
import os
import re
import shutil
from contextlib import closing

import pytest

from deploy.kafka.local_kafka import free_port
from examples import make_data
from support.pipeline import Pipeline
from support.processes import BIN, ROOT, run, wait_until
from tests.programs import need_programs

PAGES = sorted((ROOT / "docs/walkthroughs").glob("*.md"))
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def steps(text):
    """Each command, and a pattern for each line that it must print. `...` stands for anything."""
    for block in re.findall(r"```console\n(.*?)```", text, re.S):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *lines = step.splitlines()
            parts = (
                [r"\s+".join(map(re.escape, part.split())) for part in line.split("...")]
                for line in lines
            )
            yield command, [".*".join(pieces) for pieces in parts]


@by_page
def test_the_commands(page, request, spawn, tmp_path):
    text = page.read_text(encoding="utf-8").replace("8080", str(free_port()))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    if "rankdrift topics" in text:
        need_programs("curl")
        with closing(Pipeline(request.getfixturevalue("kafka"), spawn)) as pipeline:
            brokers, prefix = pipeline.connection.brokers, pipeline.connection.prefix
        text = text.replace("127.0.0.1:9092", brokers)
        env |= {"RANKDRIFT_BROKERS": brokers, "RANKDRIFT_PREFIX": prefix}

    for command, patterns in steps(text):
        if command.endswith("&"):
            spawn("sh", "-c", f"exec env {command[:-1]}", env=env)
            continue

        def printed(command=command, patterns=patterns):
            done = run("sh", "-c", command, env=env, cwd=tmp_path)
            output = done.stderr + done.stdout
            print(command, output, sep="\n")
            return done.returncode == 0 and all(re.search(line, output) for line in patterns)

        # A reader would wait for the processes in the background, and ask again.
        assert (
            wait_until(printed, command) if re.match("curl|rankdrift tail", command) else printed()
        )


@by_page
def test_the_python(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (failed, tried) == (0, page.read_text(encoding="utf-8").count("\n>>> "))


def test_the_data_is_what_its_script_writes(tmp_path):
    make_data.write(tmp_path)
    committed, written = (
        {p.name: p.read_text() for p in f.iterdir()} for f in (make_data.FOLDER, tmp_path)
    )
    assert committed == written
