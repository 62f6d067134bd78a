"""Writes reference.md from the signatures and docstrings of the public library."""

import inspect
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import rankdrift
from rankdrift.messages.outputs import Output
from rankdrift.models.consensus.results import ItemStanding, Move
from rankdrift.models.mixture.people import Assignment, Completion
from rankdrift.models.tally import Tally
from rankdrift.replay.leaderboard import Leaderboard

PAGE = Path(__file__).with_name("reference.md")
SECTIONS = {
    "Files and DataFrames": ["leaderboard", Leaderboard, "read_events"],
    "The consensus": ["ConsensusRanker", "Summary", ItemStanding, "Change", Move, "Correction"],
    "Predictions": ["KFC", "Forecast", Tally],
    "Camps": [
        *("fit_mixture", "MixtureFit", "Camp", "Bounds", Assignment, Completion),
        *("Prior", "MixtureError"),
    ],
    "Rankings": ["ranking_from_ranks", "kendall_distance", "Mallows"],
    "Kafka": [
        *("Subscriber", "Consensus", "History", "Drift", "Prediction", "Mixture", "Rejected"),
        *("Standings", "ItemHistory", "Checked", "Corrected", "Expired", "RankdriftError"),
    ],
}
_INTRODUCTION = """# Python reference

<!-- Written by build_reference.py, from the docstrings. -->

Import these names from `rankdrift`; the few marked as results are only returned. Start with
[in a notebook](library.md). The package has type annotations.
"""
_FOR_THE_MODELS = {"of", "pseudo_counts", "weight_boxes"}


def build() -> str:
    parts = [_INTRODUCTION]
    for title, members in SECTIONS.items():
        parts.append(f"## {title}\n")
        for member in members:
            exported = isinstance(member, str)
            parts += _describe(getattr(rankdrift, member) if exported else member, exported)
    return "\n".join(parts)


def _describe(thing: Any, exported: bool) -> Iterator[str]:
    yield f"### {thing.__name__}{'' if exported else ' (a result)'}\n"
    if inspect.isclass(thing) and issubclass(thing, Output):
        tag = thing.__struct_config__.tag
        anchor = "repeats-and-stale-messages" if thing is rankdrift.Expired else tag
        yield f"A message, with [these fields](results.md#{anchor}).\n"
        return
    if names := _fields(thing):
        yield f"Has {', '.join(f'`{name}`' for name in names)}.\n"
    elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
        yield f"`{thing.__name__}{_parameters(thing)}`\n"
    yield _text(thing) + "\n"
    classes = [cls for cls in getattr(thing, "__mro__", ()) if "rankdrift" in cls.__module__]
    for name, member in ChainMap(*map(vars, classes)).items():
        if name.startswith("_") or name in _FOR_THE_MODELS:
            continue
        if isinstance(member, property | classmethod) or inspect.isfunction(member):
            call = "" if isinstance(member, property) else _parameters(getattr(thing, name))
            words = " ".join(
                _text(getattr(thing, name)).split(">>>")[0].replace("```pycon", "").split()
            )
            yield f"- `{name}{call}`{': ' * bool(words)}{words}\n"


def _fields(thing: Any) -> list[str]:
    if is_dataclass(thing):
        return [field.name for field in fields(thing) if not field.name.startswith("_")]
    named = getattr(thing, "_fields", ())
    return [*dict.fromkeys([*named, *inspect.get_annotations(thing)])] if named else []


def _parameters(function: Any) -> str:
    signature = inspect.signature(function.__init__ if inspect.isclass(function) else function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"=<.*?>", "=...", text)


def _text(thing: Any) -> str:
    paragraphs = (inspect.getdoc(thing) or "").split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
