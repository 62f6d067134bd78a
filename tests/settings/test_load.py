import os

import pytest

from rankdrift.errors import UsageError
from rankdrift.settings.load import KEYS, load_settings


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("RANKDRIFT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def toml(tmp_path):
    def write(text):
        path = tmp_path / "rankdrift.toml"
        path.write_text(text)
        return path

    return write


def test_flags_beat_variables_which_beat_the_file_which_beats_defaults(toml, monkeypatch):
    path = toml("top = 1\nrecent_ids = 1\nkfc_window = 1")
    monkeypatch.setenv("RANKDRIFT_TOP", "2")
    monkeypatch.setenv("RANKDRIFT_RECENT_IDS", "2")
    defaults = {"kfc_window": 9, "alerts": False}
    stream = load_settings(path, defaults=defaults, top=3, recent_ids=None).streams.default
    assert (stream.top, stream.recent_ids, stream.kfc_window, stream.alerts) == (3, 2, 1, False)


def test_the_first_matching_glob_overrides_the_file_but_not_a_flag(toml):
    path = toml("""
        top = 5
        [streams."eu-fr"]
        forgetting = 0.9
        [streams."eu-*"]
        forgetting = "7d"
        components = 3
    """)
    settings = load_settings(path)
    assert [settings.streams.of(s).forgetting for s in ("eu-fr", "eu-de", "us")] == [
        0.9,
        "7d",
        "auto",
    ]
    assert (settings.streams.of("eu-de").top, settings.mixtures.of("eu-de").components) == (5, 3)
    assert load_settings(path, forgetting="1").streams.of("eu-de").forgetting == "1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("forgeting = 1", "unknown setting 'forgeting'; the nearest is 'forgetting'"),
        ("[streams.a]\ntops = 1", "the nearest is 'top'"),
        ("[streams.a]\nbrokers = 'x'", "brokers cannot be set per stream"),
        ("[streams.a]\nforgetting = 2", r"of \[streams.'a'\]: forgetting must be auto"),
        ("forgetting = nan", "forgetting must be auto"),
        ("forgetting = '0d'", "forgetting must be auto"),
        ("scale = 'minmax'", "bad setting scale: .* it takes none, standard"),
        ("top = 0", "bad setting top: Expected `int` >= 1"),
        ("expire_after = 'soon'", "expire_after: 'soon' is not a duration"),
        ("prefix = 'a b'", "may hold only letters"),
        ("sasl_mechanism = 'PLAIN'", "together"),
        ("sasl_password = 'x'", "keep sasl_password out of the settings file"),
        ("sasl_password_file = 'absent'", "cannot read sasl_password_file"),
        ("streams = 3", "write streams as tables"),
        ("top = ", "not valid UTF-8 TOML"),
    ],
)
def test_a_bad_file_names_its_fault(toml, text, message):
    with pytest.raises(UsageError, match=message):
        load_settings(toml(text))


def test_a_misspelt_variable_is_an_error_but_those_of_kubernetes_are_not(monkeypatch):
    monkeypatch.setenv("RANKDRIFT_WORKER_SERVICE_HOST", "10.0.0.1")
    monkeypatch.setenv("RANKDRIFT_WORKER_PORT_9400_TCP", "tcp://10.0.0.1:9400")
    assert load_settings().given == set()
    monkeypatch.setenv("RANKDRIFT_BROKER", "kafka:9092")
    with pytest.raises(UsageError, match="the nearest is RANKDRIFT_BROKERS"):
        load_settings()


def test_a_secret_comes_from_its_file_and_is_never_shown(toml, tmp_path):
    (tmp_path / "secret").write_text("hunter2\n")
    text = f"sasl_mechanism='PLAIN'\nsasl_username='u'\nsasl_password_file='{tmp_path}/secret'"
    settings = load_settings(toml(text))
    assert settings.connection.sasl_password == "hunter2"
    assert "hunter2" not in repr(settings)


def test_no_key_has_two_meanings():
    assert len(set(KEYS)) == len(KEYS)
