import json

import pytest
import typer
from typer.testing import CliRunner

from rankdrift.cli.advise import advise
from rankdrift.errors import UsageError


def run(*arguments):
    app = typer.Typer(add_completion=False)
    app.command()(advise)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_advised_factor_needs_the_fewest_ballots_and_the_text_says_so():
    advice = json.loads(run("--rho", 0.9, "--rho", 0.99, "--rho", 1, "--json"))
    needed = {choice["rho"]: choice["practical"] for choice in advice["choices"]}
    assert needed[0.9] is needed[1] is None
    assert advice["ballots"] == needed[advice["rho"]] == min(filter(None, needed.values()))
    assert advice["ballots"] < needed[0.99] < advice["guaranteed_ballots"]
    assert run().startswith(f"Use --forgetting {advice['rho']}\n")


@pytest.mark.parametrize("items", [2, 1000])
@pytest.mark.parametrize("theta", [1e-4, 100])
@pytest.mark.parametrize("delta", [1e-300, 0.499])
def test_extreme_settings_get_an_answer(items, theta, delta):
    advice = json.loads(run("-n", items, "--theta", theta, "--delta", delta, "--json"))
    assert 0 < advice["rho"] <= advice["guaranteed_rho"] < 1
    assert 1 <= advice["ballots"] <= advice["guaranteed_ballots"]


@pytest.mark.parametrize(
    ("flag", "value"), [("--theta", 0), ("--theta", "nan"), ("--delta", 0.95), ("--rho", 0)]
)
def test_bad_values_name_their_flag(flag, value):
    with pytest.raises(UsageError, match=flag):
        run(flag, value)
