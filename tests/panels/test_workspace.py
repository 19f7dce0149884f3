import numpy as np
import pytest

import engine
import pdmwidgets
from tests.support.panels import add_pin, count_pins

pytestmark = pytest.mark.usefixtures("pickle_codec")


def test_workspace_accepts_outlines_landmarks_and_a_saved_study(hands):
    engine.save(hands, "hands.nc")
    assert pdmwidgets.Workspace(engine.datasets.hands(5)).model.sizes["specimen"] == 5
    assert "outlines" not in pdmwidgets.Workspace(engine.datasets.faces(6)).study
    assert pdmwidgets.Workspace("hands.nc").storage.path.name == "hands.nc"


def test_workspace_with_a_data_path_builds_and_has_no_file(tmp_path, hands):
    (tmp_path / "data").mkdir()
    for name in hands["outlines"]["specimen"].values[:4]:
        np.savetxt(tmp_path / "data" / f"{name}.txt", engine.get_outline(hands, name))
    workspace = pdmwidgets.Workspace("data")
    assert len(workspace.ids) == 4
    assert workspace.storage.path is None


def test_pin_with_unknown_specimen_changes_nothing(workspace, hands):
    with pytest.raises(engine.InputError, match="nobody"):
        workspace.pin("nobody", 0, (0, 0))
    assert workspace.study is hands
    assert workspace.history.undo_label is None


def test_rebuild_with_other_options_keeps_pins(workspace):
    add_pin(workspace)
    workspace.rebuild(n_landmarks=32, variance=0.99)
    assert (workspace.model.sizes["landmark"], count_pins(workspace.study)) == (32, 1)
    workspace.undo()
    assert workspace.model.sizes["landmark"] == 48


def test_observe_reports_only_the_changed_topics(workspace):
    notifications = []
    workspace.observe(notifications.append)
    workspace.select(specimen=workspace.specimen, mode=2)
    workspace.step(-1)
    assert notifications == [{"mode"}, {"specimen"}]
    assert workspace.specimen == workspace.ids[-1]
    workspace.specimen = 3
    assert workspace.specimen == workspace.ids[3]
