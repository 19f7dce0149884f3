import gc
import weakref

import numpy as np
import pytest

from pdmwidgets.state import undo
from tests.support.panels import add_pin

pytestmark = pytest.mark.usefixtures("pickle_codec")


def test_undo_and_redo_return_the_cached_studies(workspace, hands):
    add_pin(workspace)
    edited = workspace.study
    workspace.undo()
    workspace.undo()
    assert workspace.study is hands
    workspace.redo()
    assert workspace.study is edited
    workspace.undo()
    workspace.set_excluded(workspace.specimen)
    assert workspace.history.redo_label is None


def test_undo_to_an_uncached_step_recomputes_the_study(workspace, monkeypatch):
    monkeypatch.setattr(undo, "MAX_CACHED_STEP_COUNT", 0)
    add_pin(workspace)
    first = workspace.study
    add_pin(workspace, specimen_index=1)
    workspace.undo()
    assert workspace.study is not first
    assert workspace.study.attrs == first.attrs
    np.testing.assert_array_equal(
        workspace.study["landmarks"]["points"], first["landmarks"]["points"]
    )
    np.testing.assert_allclose(workspace.model["scores"], first["model"]["scores"], atol=1e-12)


def test_history_frees_uncached_studies_without_automatic_collection(workspace, monkeypatch):
    monkeypatch.setattr(undo, "MAX_CACHED_STEP_COUNT", 0)
    monkeypatch.setattr(undo, "MAX_UNCOLLECTED_BYTES", 0)
    add_pin(workspace)
    aligned = weakref.ref(workspace.model["aligned"].values)
    gc.disable()
    try:
        add_pin(workspace, specimen_index=1)
        add_pin(workspace, specimen_index=2)
        assert aligned() is None
    finally:
        gc.enable()
