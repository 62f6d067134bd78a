"""Seeded input of every kind, with bad records mixed in."""

import json
import random

from rankdrift.messages import changes

ITEMS = list("abcdefgh")

BAD_BALLOTS = {
    "not_json": b'{"ranking": ["a", "b"], "weight": NaN}',
    "not_utf8": b'{"ranking": ["a", "b"], "extra": "\xff"}',
    "null_value": None,
    "too_deep": b'{"ranking": ["a", "b"], "extra": ' + b"[" * 3000 + b"]" * 3000 + b"}",
    "bad_field": b'{"ranking": "a"}',
    "bad_time": b'{"ranking": ["a", "b"], "ts": 1e300}',
    "bad_weight": b'{"ranking": ["a", "b"], "weight": 1e999}',
    "empty_ranking": b'{"ranking": []}',
    "too_many_covariates": b'{"ranking": ["a"], "covariates": {%b}}'
    % b", ".join(b'"%d": {"a": 1}' % n for n in range(17)),
    "repeated_item": b'{"ranking": ["a", ["b", "a"]]}',
    "id_too_long": json.dumps({"ranking": ["a", "é" * 129]}).encode(),
    "too_many_items": json.dumps({"ranking": list(range(1001))}).encode(),
}
BAD_EXAMPLES = {
    "bad_feature": b'{"features": [1e308, 0], "ranking": ["a", "b"]}',
    "too_many_features": json.dumps({"features": [0] * 1025}).encode(),
    "too_many_labels": json.dumps({"features": [0, 0], "ranking": list(range(101))}).encode(),
    "feature_count_changed": b'{"features": [1, 2, 3], "ranking": ["a", "b"]}',
    "unknown_query": b'{"id": "never asked", "ranking": ["a", "b"]}',
}
BAD_KEYS = {"no_key": None, "bad_key": b"\xff\xfe", "id_too_long": b"k" * 257}


class Traffic:
    """Each stream reverses its taste every 150 events. Some send top-k lists, some subsets.

    With a `corrected_share`, ballots have voters, and that share are corrections or conflicts.
    """

    def __init__(self, seed=0, streams=6, bad_share=0.03, features=2, corrected_share=0):
        self._random = random.Random(seed)
        self._streams = streams
        self._bad_share = bad_share
        self._features = features
        self._corrected_share = corrected_share
        self._sent = {}
        self._last = {}

    def ballots(self, count):
        return [self._ballot_or_correction() for _ in range(count)]

    def examples(self, count):
        return [self._record(self._example, "e", BAD_EXAMPLES) for _ in range(count)]

    def _ballot_or_correction(self):
        chance = self._random
        if not (self._corrected_share and self._sent and chance.random() < self._corrected_share):
            return self._record(self._ballot, "b", BAD_BALLOTS)
        key = chance.choice(sorted(key for key in self._sent if key.startswith(b"b")))
        name, earlier = key.decode(), chance.randrange(self._sent[key])
        voter, item = f"v{chance.randrange(7)}", chance.choice(ITEMS[:2])
        return chance.choice(
            [
                (key, b'{"id": 0, "ranking": ["b", "a"]}'),
                (key, b'{"retract": "never sent"}'),
                (key, json.dumps({"retract": earlier}).encode()),
                (key, json.dumps({"replaces": earlier, "ranking": ITEMS[:3]}).encode()),
                changes.encode_change(name, changes.Ban(voter=voter)),
                changes.encode_change(name, changes.Unban(voter=voter)),
                changes.encode_change(name, changes.Rename(item="h", to=chance.choice("gz"))),
                changes.encode_change(name, changes.Hide(item=item)),
                changes.encode_change(name, changes.Unhide(item=item)),
                changes.encode_change(name, changes.Rebuild()),
            ]
        )

    def _record(self, make, stem, bad_values):
        number = self._random.randrange(self._streams)
        key = f"{stem}{number}".encode()
        sent = self._sent.get(key, 0)
        # Not a stream's first record: that one decides its feature count.
        if sent and self._random.random() < self._bad_share:
            if self._random.random() < 0.2:
                return self._random.choice(list(BAD_KEYS.values())), b"{}"
            return key, self._random.choice(list(bad_values.values()))
        self._sent[key] = sent + 1
        direction = -1 if sent // 150 % 2 else 1
        ordering = sorted(ITEMS, key=lambda i: direction * ord(i) + self._random.gauss(0, 1.5))
        message = make(number, sent, ordering)
        resent = sent % 20 == 19 if stem == "b" else sent % 10 == 6
        if not resent:
            self._last[key] = json.dumps(message).encode()
        return key, self._last[key]

    def _ballot(self, number, sent, ordering):
        ballot = {"ranking": ordering, "id": sent}
        if number % 3 == 1:
            ballot |= {"ranking": ordering[:4], "unranked": "below"}
        elif number % 3 == 2:
            shown = self._random.sample(ITEMS, 3)
            ballot["ranking"] = [item for item in ordering if item in shown]
        elif sent % 7 == 0:
            ballot |= {"ranking": [ordering[:2], *ordering[2:]], "weight": 2.5}
        return ballot | ({"voter": f"v{sent % 7}"} if self._corrected_share else {})

    def _example(self, number, sent, ordering):
        features = [round(self._random.random(), 4) for _ in range(self._features)]
        ranking = ordering if features[0] < 0.5 else ordering[::-1]
        if sent % 10 == 1:
            return {"id": f"q{sent}", "features": features}
        if sent % 10 == 5:  # a late label, which is then sent again
            return {"id": f"q{sent // 10 * 10 + 1}", "ranking": ranking}
        return {"features": features, "ranking": ranking}
