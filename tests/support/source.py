"""Reading the packages' source, for the tests of its structure."""

import ast
from pathlib import Path


def iterate_nodes(path):
    """Yield every syntax node of a file, or of the files under a directory."""
    for file in [path] if Path(path).is_file() else Path(path).rglob("*.py"):
        yield from ast.walk(ast.parse(file.read_text(encoding="utf-8")))


def iterate_imports(path):
    """Yield each imported name as a list of its dotted parts."""
    for node in iterate_nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from ([*node.module.split("."), alias.name] for alias in node.names)
