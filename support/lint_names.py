"""Checks two rules about the source's names that ruff and import-linter cannot express.

No module imports a private name or a private module from another package, where a package is one
folder. No two public classes share a name.
"""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path


def violations(roots: list[Path]) -> Iterator[str]:
    """Each root is a folder that holds top-level packages."""
    classes: dict[str, str] = {}
    for root in roots:
        for path in sorted(root.rglob("*.py")):
            package = ".".join(path.relative_to(root).parent.parts)
            for node in ast.walk(ast.parse(path.read_bytes())):
                for name in _imported(node, package):
                    if _is_hidden_from(package, name, root):
                        yield f"{path}:{node.lineno}: imports {name}, which is private"
                if isinstance(node, ast.ClassDef) and not _is_private(node.name):
                    place = f"{path}:{node.lineno}"
                    if (first := classes.setdefault(node.name, place)) != place:
                        yield f"{place}: the class {node.name} is also defined at {first}"


def _imported(node: ast.AST, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        return [f"{module}.{alias.name}" for alias in node.names]
    return []


def _is_hidden_from(package: str, name: str, root: Path) -> bool:
    parts = name.split(".")
    for index, part in enumerate(parts):
        if _is_private(part):
            holder = parts[:index]
            if not root.joinpath(*holder).is_dir():  # A module's names belong to its folder.
                holder = holder[:-1]
            if ".".join(holder) != package:
                return True
    return False


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


if __name__ == "__main__":
    sys.exit("\n".join(violations([Path(root) for root in sys.argv[1:]])) or 0)
