"""The web page, as one document: the same for `serve` and, with its data inside, for a report."""

import base64
import hashlib
import re
from importlib.resources import files
from string import Template

import msgspec

# Each after those that it imports. They share one scope once joined.
_MODULES = [
    *("dom", "words", "scores", "route", "scroll", "period", "plot", "lines", "chart", "standings"),
    *("changes", "alerts", "camps", "quality", "summary", "item", "stream", "overview", "status"),
    *("live", "report", "main"),
]
_LINKAGE = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


def document(data: object = None) -> str:
    def read(name: str) -> str:
        return files(__name__).joinpath(name).read_text(encoding="utf-8")

    script = "".join(_LINKAGE.sub("", read(f"{name}.js")) for name in _MODULES)
    style = read("style.css")
    policy = (
        f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    # With no < in it, no name can end the element that holds it.
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return Template(read("index.html")).substitute(
        policy=policy, style=style, script=script, data=text
    )


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
