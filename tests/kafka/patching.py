"""Runs `rankdrift` with one module's constants changed."""


def patched(module, **constants):
    """A `program` for `Pipeline.start`."""
    script = f"""
import {module} as module
assert vars(module).keys() >= {set(constants)!r}
vars(module).update({constants!r})
from rankdrift.cli.main import main
main()
"""
    return "python", "-c", script
