"""Helpers for the tests of workspaces and panels."""

import pickle
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr

import engine
from pdmwidgets.panels.workbench import TABS

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


@contextmanager
def use_pickle_codec():
    """Serialise studies with pickle instead of h5netcdf, which takes half a second a file.

    Journals, locks, backups and atomic writes are unchanged. It is for tests of which version
    reaches which file, and not for tests that compare a loaded study with one in memory.
    """

    def write_tree(tree, file, **_):
        file.write(HDF5_SIGNATURE + pickle.dumps(tree))

    def read_tree(file, **_):
        return pickle.loads(file.read().removeprefix(HDF5_SIGNATURE))

    engine.wait_for_writes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xr.DataTree, "to_netcdf", write_tree)
        patch.setattr(xr, "open_datatree", read_tree)
        yield
        engine.wait_for_writes()


def add_pin(workspace, specimen_index=0):
    """Pin landmark 5 of a specimen halfway to the next landmark."""
    points = workspace.study["landmarks"]["points"]
    midpoint = points.values[specimen_index, 5:7].mean(axis=0)
    workspace.pin(points["specimen"].values[specimen_index], 5, midpoint)


def count_pins(study):
    return int(study["landmarks"]["pinned"].sum())


def load_excluded_ids(path):
    return engine.load(path)["excluded"].indexes["specimen"].tolist()


def list_files():
    return sorted(path.name for path in Path().iterdir() if path.is_file())


def get_layer_points(chart, layer_name):
    return chart.layers[layer_name].get_points()


def open_all_panels(bench):
    return [bench.editor, *(bench.show(tab) for tab in TABS)]


def wait_until(condition, timeout=20):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
