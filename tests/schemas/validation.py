"""Checks messages against the committed schemas."""

import json

from jsonschema import Draft7Validator

from support.processes import ROOT


def load(name):
    return json.loads((ROOT / "schemas" / f"{name}.json").read_text())


def check_output(message):
    schema = load(message["type"])
    Draft7Validator(schema).validate(message)
    # Readers must allow new fields, so the schemas do; but none may go undescribed.
    assert message.keys() == schema["properties"].keys()
