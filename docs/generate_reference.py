"""Write `reference.md` from the docstrings: `python docs/generate_reference.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from numpydoc.docscrape import NumpyDocString, Parameter

import engine
import pdmwidgets

REFERENCE_PATH = Path(__file__).with_name("reference.md")
HEADER = """# API reference

This page is generated from the docstrings, which `help()` also shows. The examples assume
`import engine, pdmwidgets` and `import numpy as np`. [The overview](api.md) groups them by job.
"""
ITEM_SECTIONS = ("Parameters", "Other Parameters", "Attributes", "Returns", "Raises", "Warns")


def render_reference() -> str:
    """Return the whole page as Markdown."""
    blocks = [HEADER.rstrip()]
    for module in (engine, engine.datasets, pdmwidgets):
        blocks.append(f"## {module.__name__}")
        for name, value in iterate_public_objects(module):
            blocks.extend(_render_object(name, value))
    return "\n\n".join(block for block in blocks if block) + "\n"


def iterate_public_objects(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Yield each public function and class of `module`, and each class's own public methods."""
    for name in sorted(module.__all__, key=str.lower):
        value = getattr(module, name)
        if inspect.isfunction(value) or inspect.isclass(value):
            yield name, value
        if inspect.isclass(value):
            for member_name, member in vars(value).items():
                if inspect.isfunction(member) and not member_name.startswith("_"):
                    yield f"{name}.{member_name}", member


def _render_object(name: str, value: Any) -> Iterator[str]:
    docstring = NumpyDocString(inspect.getdoc(value) or "")
    yield f"{'####' if '.' in name else '###'} {name}"
    yield _render_signature(name, value)
    yield "\n".join(docstring["Summary"])
    yield "\n".join(docstring["Extended Summary"])
    for section in ITEM_SECTIONS:
        if docstring[section]:
            yield f"**{section}**"
            yield "\n".join(map(_render_item, docstring[section]))
    for section in ("Notes", "References"):
        if docstring[section]:
            yield f"**{section}**"
            yield "\n".join(docstring[section])
    if related_names := [item[0] for items, _ in docstring["See Also"] for item in items]:
        yield "See also " + ", ".join(f"`{related}`" for related in related_names) + "."
    if docstring["Examples"]:
        yield "\n".join(["```pycon", *docstring["Examples"], "```"])


def _render_signature(name: str, value: Any) -> str:
    """Return the call with its defaults. The types are in the list of parameters."""
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    if not inspect.isfunction(function):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def _render_item(item: Parameter) -> str:
    term = f"`{item.name}` ({item.type})" if item.name and item.type else item.name or item.type
    description = "\n  ".join(item.desc).replace("\n  \n", "\n\n")
    return f"- {term}: {description}" if description else f"- {term}"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), encoding="utf-8")
