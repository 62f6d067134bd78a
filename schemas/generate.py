"""Writes the JSON Schemas and the AsyncAPI description: `python schemas/generate.py`.

Types come from the message classes. This file adds what a type cannot say.
"""

import json
from pathlib import Path
from typing import Any, get_args

import msgspec

from rankdrift.kafka.topics import CONFIGS, EXPIRED_HEADER, INPUTS, OUTPUTS, SOURCE_HEADER
from rankdrift.messages import inputs
from rankdrift.messages.outputs import AnyOutput
from rankdrift.messages.rejections import Reason
from rankdrift.settings.connection import Connection

FOLDER = Path(__file__).parent
Schema = dict[str, Any]

# By field name, or by "Class.field" where the name alone means several things.
MEANINGS = {
    "BallotMessage.ranking": "Item ids, best first. An inner list is a tie.",
    "BallotMessage.weight": "Importance. Default: 1.",
    "BallotMessage.id": "Makes a resent ballot count once, and lets it be corrected. A known id "
    "with other content is rejected as `id_conflict`.",
    "replaces": "The id of an earlier ballot. This one takes its place, its id and, unless it has "
    "its own, its `ts`.",
    "upsert": "If true, the ballot is added if its id is unknown, and otherwise replaces the one "
    "with that id, even a retracted one.",
    "recorded": "Epoch milliseconds that stand in for the record's timestamp. Unlike `ts`, it may "
    "differ in a repeat.",
    "retract": "The id of an earlier ballot, which then never counted.",
    "RetractionMessage.ranking": "Must be left out, or null.",
    "BallotMessage.ts": "RFC 3339, or epoch milliseconds. Default: the record's timestamp.",
    "voter": "Who cast it. Bounds one voter's influence, and is never published.",
    "home": "The side that played at home, or had some such advantage. An unusable one is ignored.",
    "teams": "The members of sides that `ranking` names. The members are the items, and a side's "
    "own name is not ranked. Any other side is one item.",
    "covariates": "By name, each side's value of something that sways the vote but is not merit. "
    "Null is a missing value.",
    "unranked": "Unlisted items: `unknown` (default) says nothing; `below` is a top-k list.",
    "truth": "The true ranking, if known. It feeds error metrics, never a model.",
    "ExampleMessage.ranking": "Label ids, best first. An inner list is a tie. A query has none.",
    "ExampleMessage.id": "Shared by a query and its late label.",
    "ExampleMessage.ts": "RFC 3339, or epoch milliseconds. Default: the record's timestamp.",
    "features": "By name, where a string is a category and null is missing; or a list of as many "
    "numbers as in the stream's other examples. A late label has none.",
    "candidates": "Limits a query's answer to these labels. An unusable one is ignored.",
    "Prediction.scores": "By label, from about -1 to 1.",
    "voters": "Their number, if ballots were grouped by voter. Weights are then shares of voters.",
    "evidence": "For the number of camps, where that was chosen.",
    "camps": "A number of camps.",
    "gain": "What the last of them adds to the held-out log-likelihood, in nats a ballot.",
    "CampGain.error": "The standard error of that.",
    "type": "The kind of message.",
    "v": "The version of the format. Fields may be added within a version.",
    "stream": "The stream's name: the record's key.",
    "topic": "The topic of the last input record that this reflects.",
    "partition": "That record's partition.",
    "offset": "That record's offset.",
    "source": "The source that ingest read it from; null if a worker rejected it.",
    "field": "The source's field at fault, if there is one.",
    "truncated": "True if the message was cut to fit.",
    "ranking": "Ids, best first.",
    "scores": "By item; higher is better. Not comparable across models.",
    "confidence": "For each adjacent pair of `ranking`, the probability that its order is right.",
    "model": "The model in use.",
    "events": "The ballots that count now. A retraction or a ban lowers it.",
    "journal": "How far back corrections reach.",
    "JournalReach.ballots": "The ballots that can still be corrected.",
    "since": "The time of the journal's oldest ballot, if it has one.",
    "epoch": "The offset at which this state began.",
    "effective_events": "The memory in use, in equally weighted ballots.",
    "rho": "The forgetting factor in use. Null under a half-life.",
    "theta": "The Mallows spread, where defined. Higher means more agreement.",
    "ts": "The stream's event time.",
    "items": "Live items, however few `ranking` shows.",
    "standings": "One for each item of `ranking`, in its order.",
    "inactive": "Live items left out of `ranking` for being long unlisted.",
    "provisional": "How many items have too little evidence to be ranked yet.",
    "provisional_items": "The provisional items that were listed most recently, up to `top`.",
    "groups": "How many sets of ranked items never met each other. It is 1 if all are linked.",
    "effects": "The advantage of `home`, and that of one more unit of each covariate.",
    "Effect.name": "`home`, or the covariate's name.",
    "Effect.estimate": "The lead that it gives a side, on the scale of `scores`.",
    "tie_odds": "Between equals, the odds of a tie against a win. Null under `fborda`.",
    "wins": "The sides that it has beaten. A longer ballot counts once for each other side.",
    "ties": "The sides that it has tied with.",
    "losses": "The sides that have beaten it.",
    "inactive_items": "Those of them that were listed last, as many as `top` at most.",
    "moved_from": "The partitions that it was on before, where its earlier history is from.",
    "Stay.partition": "One of them.",
    "Stay.first": "The offset at which its state began there.",
    "Stay.last": "The last offset before it left.",
    "InactiveItem.lower": "The lower end of a 95% interval on its score.",
    "InactiveItem.upper": "The upper end.",
    "score": "Higher is better. Not comparable across models.",
    "group": "Equal for items that a chain of ballots links. The leader's is 1.",
    **dict.fromkeys(
        ("Standing.error", "InactiveItem.error", "ItemColumns.error"),
        "The standard error of its score, for comparing it with others of its group.",
    ),
    "page": "Its number, from 0. The pages of one `offset` belong together.",
    "pages": "How many pages that `offset` has.",
    "columns": "The items' standings.",
    "status": "Whether it is ranked, or else why not.",
    "rank": "1 is first. Null unless it is ranked, as are `best_rank` and `worst_rank`.",
    "ItemColumns.lower": "The lower end of a 95% interval on its score.",
    "ItemColumns.upper": "The upper end.",
    "last_seen_ms": "The time of the last of them, in epoch milliseconds.",
    "ItemColumns.confidence": "That it is truly above the next item, if both are ranked.",
    "ItemHistory.ts": "The end of the period.",
    "ItemHistory.offset": "That of the period's `history` message.",
    "ItemHistory.items": "Ids.",
    "ItemHistory.scores": "One for each of `items`.",
    "ranks": "One for each of `items`. Null for an item that is not ranked.",
    "History.ts": "The end of the period.",
    "History.offset": "The offset of the ballot that ended the period. It is not yet counted.",
    "error": "The share of pairs that recent predictions had wrong. Null before any label.",
    "constant_error": "The same for the best constant ranking.",
    "unused_features": "The names of the features that were sent and that the model could not use.",
    "item": "An item.",
    "Standing.lower": "The lower end of a 95% interval on its score.",
    "Standing.upper": "The upper end.",
    "best_rank": "The best rank that the intervals allow. 1 is first.",
    "worst_rank": "The worst.",
    "ballots": "The ballots that listed it.",
    "last_seen": "The time of the last of them.",
    "Prediction.id": "The id of the example or query.",
    "Checked.id": "The id of the query.",
    "Checked.distance": "The pairs that the query's answer had out of order.",
    "alerts": "False if the stream's drift alerts are turned off.",
    "distance": "Pairs out of order against the label, where that came with the example.",
    "since_events": "The estimated onset, as a count of ballots.",
    "Drift.before": "The consensus until the onset.",
    "since_ts": "The estimated onset, as a time.",
    "Drift.after": "The consensus now.",
    "Drift.items": "The items that moved, largest move first.",
    "ItemShift.before": "Its score before the change.",
    "ItemShift.after": "Its score now.",
    "pairs": "The pairs that moved, largest move first.",
    "first": "An item.",
    "second": "Another.",
    "PairShift.before": "The share that preferred `first` before the change.",
    "after": "The share that prefers `first` since.",
    "rankings": "Ballots used.",
    "fitted_at": "When the fit was made. Of two mixtures for one stream, the later holds.",
    "method": "How the bounds were found.",
    "converged": "Whether the fit converged.",
    "vacuous": "True if it asserts no preference.",
    "log_likelihood": "Of the ballots used, in nats.",
    "components": "The camps.",
    "notes": "Remarks on the fit, for people.",
    "Component.id": "Stable across refits.",
    "Component.weight": "The camp's share of the ballots.",
    "strengths": "Plackett-Luce strengths, by item.",
    "preferred": "The asserted partial order, as the [a, b] pairs of its transitive reduction.",
    "estimate": "The point estimate.",
    "lower": "Its lower bound.",
    "upper": "Its upper bound.",
    "reason": "A stable code. More may be added.",
    "detail": "A sentence that names the fault.",
    "value": "The record's `ranking` alone, as JSON cut at 1,024 bytes. Null if it has none.",
    "Rejected.truncated": "True if `value` is not the whole record.",
    "change": "The type of the operator's change that was refused. Null for other records.",
    "Corrected.offset": "The offset of the correction.",
    "Corrected.change": "retract, replace, ban, unban, rename, hide, unhide or rebuild. More may "
    "be added.",
    "changed": "False if the correction had been made already.",
    "Corrected.ballots": "The ballots that it concerned.",
    "exact": "False if it may also concern ballots from before the journal.",
    "Corrected.item": "The item that was renamed, hidden or published again.",
    "to": "The item's new name.",
    "merged": "True if an item had that name already, so that the two are now one.",
}
LATER = {
    "consensus": ("alerts", "standings", "inactive", "inactive_items", "moved_from", "journal"),
    "prediction": ("error", "constant_error", "scores", "confidence", "unused_features"),
    "mixture": ("voters", "evidence"),
    "drift": ("items", "after", "since_ts"),
    "rejected": ("source", "field", "change"),
}


def schema_of(kind: type) -> Schema:
    """One self-contained schema, in draft 7, which AsyncAPI tools read."""
    (root,), classes = msgspec.json.schema_components([kind], ref_template="{name}")
    for name, schema in classes.items():
        for field, rules in schema["properties"].items():
            rules["description"] = MEANINGS.get(f"{name}.{field}") or MEANINGS[field]

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(child) for child in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = classes[node["$ref"]] | {k: v for k, v in node.items() if k != "$ref"}
        if "prefixItems" in node:  # only ever a pair of ids
            node = dict(node)
            node["items"] = node.pop("prefixItems")[0]
        return {key: inline(child) for key, child in node.items()}

    return {"$schema": "http://json-schema.org/draft-07/schema#"} | inline(root)


def _with(fields: list[str]) -> Schema:
    """Matches a message in which all these fields are given, and are not null."""
    return {"required": fields, "properties": {name: {"not": {"type": "null"}} for name in fields}}


def input_schemas() -> dict[str, Schema]:
    """They leave out the limits that are settings, and the rules that compare ids."""
    ballot, example = schema_of(inputs.BallotMessage), schema_of(inputs.ExampleMessage)
    ballot["properties"]["weight"] |= {"minimum": inputs.MIN_WEIGHT, "maximum": inputs.MAX_WEIGHT}
    bounded = {"minimum": -inputs.MAX_FEATURE, "maximum": inputs.MAX_FEATURE}
    example["properties"]["features"] |= {"minItems": 1, "items": bounded}
    example["properties"]["features"]["additionalProperties"] = bounded
    example["anyOf"] = [_with(["features"]), _with(["id", "ranking"])]
    for schema in (ballot, example):
        schema["title"] = schema["title"].removesuffix("Message")
        schema["properties"]["id"]["minLength"] = 1
        for field in ("ranking", "truth"):
            rules = schema["properties"][field]
            rules = next(o for o in rules.get("anyOf", [rules]) if o["type"] == "array")
            rules["minItems"] = 1
            rules["items"] |= {"minItems": 1, "minLength": 1}
    ballot["properties"]["replaces"]["minLength"] = 1
    nonempty = {"propertyNames": {"minLength": 1}}
    members = {"minItems": 1, "items": {"minLength": 1}}
    ballot["properties"]["teams"] |= nonempty | {"additionalProperties": members}
    ballot["properties"]["covariates"] |= nonempty | {"maxProperties": inputs.MAX_COVARIATES}
    ballot["not"] = _with(["retract"])
    ballot["if"] = {"required": ["upsert"], "properties": {"upsert": {"const": True}}}
    ballot["then"] = {"anyOf": [_with(["id"]), _with(["replaces"])]}
    retraction = schema_of(inputs.RetractionMessage) | {"title": "Retraction"}
    retraction["properties"]["retract"]["minLength"] = 1
    retraction["properties"]["ranking"]["type"] = "null"
    return {"ballot": ballot, "retraction": retraction, "example": example}


def output_schemas() -> dict[str, Schema]:
    schemas = {kind.__struct_config__.tag: schema_of(kind) for kind in get_args(AnyOutput)}
    for name, schema in schemas.items():
        # Defaults are written out too, but a topic may still hold an earlier release's messages.
        schema["required"] = [f for f in schema["properties"] if f not in LATER.get(name, ())]
    schemas["rejected"]["properties"]["reason"]["examples"] = [reason.value for reason in Reason]
    return schemas


def asyncapi(schemas: dict[str, Schema]) -> Schema:
    topics = dict(zip(INPUTS, (["ballot", "retraction"], ["example"]), strict=True))
    topics |= {topic: [name] for name, topic in OUTPUTS.items()}
    prefix = {"description": "The `prefix` setting.", "default": Connection().prefix}
    channels, operations = {}, {}
    for topic, names in topics.items():
        channels[topic] = {
            "address": f"{{prefix}}{topic}",
            "parameters": {"prefix": prefix},
            "messages": {name: _message(name, schemas[name]) for name in names},
        }
        if CONFIGS[topic].get("cleanup.policy") == "compact":
            ended = "the page is gone" if topic == "standings" else "the stream has ended"
            channels[topic] |= {
                "description": f"Compacted. A null value means that {ended}.",
                "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": ["compact"]}}},
            }
        operations[topic] = {
            "action": "receive" if topic in INPUTS else "send",
            "channel": {"$ref": f"#/channels/{topic}"},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "rankdrift",
            "version": "1",
            "description": "Consensus, predictions and drift alerts from streams of rankings. "
            "Output is at least once; type, stream, topic, partition and offset identify it.",
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": Connection().brokers, "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
    }


def _message(name: str, schema: Schema) -> Schema:
    key = {"type": "string", "description": "The stream's name."}
    if name == "rejected":
        key = {"type": ["string", "null"], "description": "The stream's name, if it had one."}
    if name == "standings":
        key["description"] = "STREAM/PARTITION/PAGE, with the input partition."
    message = {
        "summary": schema["description"],
        "payload": {"$ref": f"./{name}.json"},
        "bindings": {"kafka": {"key": key}},
    }
    if name in OUTPUTS:
        headers = {SOURCE_HEADER: "The id of the input topic, within which `offset` counts."}
        if name in ("consensus", "history"):
            headers[EXPIRED_HEADER] = "On a null value: the message that expired.json describes."
        properties = {key: {"type": "string", "description": text} for key, text in headers.items()}
        message["headers"] = {"type": "object", "properties": properties}
    return message


def build() -> dict[str, str]:
    """The text of each file, by name."""
    schemas = input_schemas() | output_schemas()
    documents = schemas | {"asyncapi": asyncapi(schemas)}
    return {f"{name}.json": json.dumps(body, indent=2) + "\n" for name, body in documents.items()}


if __name__ == "__main__":
    for name, text in build().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
