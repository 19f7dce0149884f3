"""The qualified name of every public function, class and method."""

import engine
import pdmwidgets
from docs.generate_reference import iterate_public_objects


def list_public_names():
    return {
        f"{module.__name__}.{name}": value
        for module in (engine, engine.datasets, pdmwidgets)
        for name, value in iterate_public_objects(module)
    }
