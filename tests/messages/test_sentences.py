from datetime import UTC, datetime

import pytest

from rankdrift import Corrected
from rankdrift.messages.sentences import correction_sentence


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"change": "ban", "ballots": 1312}, "1,312 ballots no longer count."),
        ({"change": "retract"}, "1 ballot no longer counts."),
        ({"change": "unban", "changed": False}, "Nothing changed: the voter was not banned."),
        ({"change": "rename", "item": "a", "to": "b"}, "'a' is now 'b', in 1 ballot."),
        (
            {"change": "rename", "item": "a", "to": "b", "merged": True, "exact": False},
            (
                "'a' is now merged into 'b', in 1 ballot. That is exact as far back as the journal "
                "reaches, to 2025-03-01 00:00:00 UTC. What the two items had earned before that "
                "was merged roughly."
            ),
        ),
    ],
)
def test_a_correction_is_put_into_words(fields, sentence):
    usual = {
        "changed": True,
        "ballots": 1,
        "exact": True,
        "since": datetime(2025, 3, 1, tzinfo=UTC),
    }
    corrected = Corrected(stream="s", topic="in", partition=0, offset=0, **usual | fields)
    assert correction_sentence(corrected) == sentence
