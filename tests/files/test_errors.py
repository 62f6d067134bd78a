"""An error's words for the public quote nothing of the record."""

import pytest

from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.sources import mapping_of
from rankdrift.settings.sources import SourceSettings

DUEL = {"pair": ("left", "right"), "winner": "winner"}
GOOD = {"left": "a", "right": "b", "winner": "a", "goals": "1", "order": '["a"]'}


@pytest.mark.parametrize(
    ("keys", "cell", "cause"),
    [
        ({**DUEL, "winner": "x"}, "secret", "unknown winner"),
        ({**DUEL, "time": "x"}, "secret", "not a date (see --time-format"),
        ({**DUEL, "weight": "x"}, "secret", "not a number"),
        ({"pair": ("left", "right"), "scores": ("goals", "x")}, "secret", "not a score"),
        ({"ranking": "x"}, "secret", "not a list"),
        ({"ranking": "order", "features": "x"}, '["secret"]', "not a number"),
        ({"ranking": "order", "features": "x"}, '[{"secret": 1}]', "not a list"),
    ],
)
def test_only_the_full_words_quote_the_cell(keys, cell, cause):
    mapping = mapping_of("votes", SourceSettings(**keys))
    with pytest.raises(BadRowError, match="secret") as caught:
        mapping.message([(1, [GOOD.get(name, cell) for name in mapping.names])])
    assert caught.value.without_values.startswith(cause)
    assert "secret" not in caught.value.without_values
