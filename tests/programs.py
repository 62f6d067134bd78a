"""Tests that need a program from outside Python."""

import os
import shutil

import pytest


def need(*missing):
    """Skip for lack of these programs; under CI, which installs them, fail instead."""
    if missing:
        stop = pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip
        stop(f"needs {' and '.join(missing)} on PATH")


def need_programs(*programs):
    need(*(program for program in programs if shutil.which(program) is None))
