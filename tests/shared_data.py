"""The public data sets, which are not part of the repository."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("RANKING_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_file(name):
    """The path of a public data file. Skips the test where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"the public data file {name} is absent: set RANKING_DATA to its folder")
    return DATA / name
