"""What is asked about a table that could mean several things."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions, flag

# More commands than this are too many to choose from. The likeliest come first.
_MOST_ANSWERS = 6
# Each try looks at the whole sample again.
_MOST_TRIES = 30


class FlagAnswer(NamedTuple):
    """`flags` are fields of `FileOptions`, and `meaning` completes the words "If ..."."""

    meaning: str
    flags: dict[str, Any]

    @property
    def arguments(self) -> list[str]:
        """The flags as the words of a command."""
        pairs = (
            [flag(name), str(value)][: 2 - (value is True)] for name, value in self.flags.items()
        )
        return [word for pair in pairs for word in pair]


def answer(meaning: str, **flags: Any) -> FlagAnswer:
    return FlagAnswer(meaning, flags)


class AmbiguousError(UsageError):
    """The table leaves a `doubt`, which each of the `answers` settles in its own way."""

    def __init__(self, doubt: str, answers: Iterable[FlagAnswer]) -> None:
        self.doubt, self.answers = doubt, list(answers)
        super().__init__(doubt, self.answers)

    def __str__(self) -> str:
        ways = (f"If {way.meaning}, pass {shlex.join(way.arguments)}" for way in self.answers)
        return "\n".join([self.doubt, *ways])


def completed(
    question: AmbiguousError, options: FileOptions, try_out: Callable[[FileOptions], object]
) -> UsageError:
    """The question, with answers that need no further flag.

    Each answer is tried out. One that meets another doubt is joined with each answer to that, and
    one that fails is dropped.
    """
    complete: list[FlagAnswer] = []
    waiting = question.answers[::-1]
    for _ in range(_MOST_TRIES):
        if not waiting or len(complete) == _MOST_ANSWERS:
            break
        tried = waiting.pop()
        try:
            try_out(replace(options, **tried.flags))
        except AmbiguousError as further:
            waiting += [
                FlagAnswer(f"{tried.meaning}, and {more.meaning}", tried.flags | more.flags)
                for more in further.answers[::-1]
                if tried.flags | more.flags != tried.flags
            ]
        except UsageError:
            continue
        else:
            complete += [tried] * all(tried.flags != other.flags for other in complete)
    return AmbiguousError(question.doubt, complete) if complete else UsageError(question.doubt)
