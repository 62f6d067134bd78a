import json
from contextlib import suppress

import pytest
from jsonschema import Draft7Validator, ValidationError

from rankdrift.codecs.verdicts import check_ballot, check_example
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.limits import Limits
from schemas import generate
from support.processes import run
from tests.schemas.validation import check_output, load


def test_the_committed_files_are_what_the_generator_writes():
    committed = {path.name: path.read_text() for path in generate.FOLDER.glob("*.json")}
    assert committed == generate.build(), "run: python schemas/generate.py"


def test_every_channel_points_to_a_valid_schema():
    channels = load("asyncapi")["channels"]
    assert len(channels) == 12
    messages = {n: m for channel in channels.values() for n, m in channel["messages"].items()}
    assert messages.keys() == {*generate.input_schemas(), *generate.output_schemas()} - {"expired"}
    for name, message in messages.items():
        assert message["payload"] == {"$ref": f"./{name}.json"}
        Draft7Validator.check_schema(load(name))


def test_real_input_and_output_of_every_type_fits(tmp_path):
    def lines(*command, **options):
        return [
            json.loads(line) for line in run(*command, check=True, **options).stdout.splitlines()
        ]

    ballots = lines("rankdrift-produce", "mallows", "--count", 300, "--drift", "abrupt")
    examples = lines("rankdrift-produce", "labels", "--count", 10)
    for name, events in (("ballot", ballots), ("example", examples)):
        for event in events:
            Draft7Validator(load(name)).validate(event)

    query = {"stream": examples[0]["stream"], "id": "q"}
    examples += [query | {field: examples[0][field]} for field in ("features", "ranking")]

    # As a topic dump, whose timestamps let the first stream expire.
    odd = [{"stream": "late", "ranking": ["a", "b"], "ts": 10**12 + n * 10**7} for n in range(120)]
    odd += [{"stream": "late", "ranking": []}, {"stream": "late", "ranking": ["a"], "id": 1}]
    odd.append({"stream": "late", "retract": 1})
    records = [
        {
            "topic": "rankdrift.examples" if event in examples else "rankdrift.rankings",
            "partition": 0,
            "offset": offset,
            "ts": 10**12 + (10**9 if event["stream"] == "late" else 0),
            "key": event["stream"],
            "payload": json.dumps(event),
        }
        for offset, event in enumerate([*ballots, *examples, *odd])
    ]
    dump, camps = tmp_path / "dump.jsonl", tmp_path / "camps.jsonl"
    dump.write_text("\n".join(map(json.dumps, records)))
    camps.write_text("\n".join(map(json.dumps, ballots)))
    outputs = lines("rankdrift", "replay", dump, "--json", env={"RANKDRIFT_EXPIRE_AFTER": "1d"})
    outputs += lines("rankdrift", "mixture", camps, "--json", "--components", 2)
    paged = {"standings", "item_history"}  # tests/web/test_items.py checks a worker's.
    assert {message["type"] for message in outputs} == generate.output_schemas().keys() - paged
    for message in outputs:
        check_output(message)
    with pytest.raises(ValidationError):
        check_output(outputs[-1] | {"components": [{"id": 1}]})


@pytest.mark.parametrize(
    ("name", "message", "valid"),
    [
        ("ballot", {"ranking": ["a", [1, "c"]], "other": 1}, True),
        ("ballot", {"ranking": ["a"], "unranked": "below", "weight": 2, "ts": 5, "id": 7}, True),
        ("ballot", {"ranking": ["a"], "weight": None, "truth": None, "id": None}, True),
        ("ballot", {}, False),
        ("ballot", {"ranking": []}, False),
        ("ballot", {"ranking": ["a", []]}, False),
        ("ballot", {"ranking": [""]}, False),
        ("ballot", {"ranking": [1.5]}, False),
        ("ballot", {"ranking": [[["a"]]]}, False),
        ("ballot", {"ranking": ["a"], "weight": 0}, False),
        ("ballot", {"ranking": ["a"], "unranked": "last"}, False),
        ("ballot", {"ranking": ["a"], "id": ""}, False),
        ("ballot", {"ranking": ["a"], "replaces": 7, "retract": None}, True),
        ("ballot", {"ranking": ["a"], "replaces": ""}, False),
        ("ballot", {"ranking": ["a"], "retract": "m"}, False),
        ("ballot", {"ranking": ["a"], "id": 1, "upsert": True, "recorded": 5}, True),
        ("ballot", {"ranking": ["a"], "upsert": True}, False),
        ("ballot", {"ranking": ["a"], "teams": {"a": ["b", 7]}, "covariates": None}, True),
        ("ballot", {"ranking": ["a"], "teams": {"a": []}}, False),
        ("ballot", {"ranking": ["a"], "teams": {"a": [""]}}, False),
        ("ballot", {"ranking": ["a"], "covariates": {"n": {"a": True}, "m": None}}, True),
        ("ballot", {"ranking": ["a"], "covariates": {"n": {"a": "1"}}}, False),
        ("ballot", {"ranking": ["a"], "covariates": {str(n): {} for n in range(17)}}, False),
        ("retraction", {"retract": "m", "ranking": None}, True),
        ("retraction", {"retract": ""}, False),
        ("retraction", {"retract": "m", "ranking": ["a"]}, False),
        ("example", {"features": [1, 2.5], "ranking": ["a", "b"]}, True),
        ("example", {"features": [1]}, True),
        ("example", {"id": "q", "ranking": ["a"]}, True),
        ("example", {"ranking": ["a"]}, False),
        ("example", {"id": "q", "ranking": None, "features": None}, False),
        ("example", {"features": []}, False),
        ("example", {"features": ["1"]}, False),
        ("example", {"features": [1e31]}, False),
    ],
)
def test_input_schemas_agree_with_the_worker(name, message, valid):
    read = None
    with suppress(BadRecordError):
        check = check_example if name == "example" else check_ballot
        read = check(json.dumps(message).encode(), Limits())
    assert (read is not None) == valid
    assert Draft7Validator(load(name)).is_valid(message) == valid
