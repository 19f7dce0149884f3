import numpy as np
import pytest

import engine
import pdmwidgets


@pytest.mark.parametrize(
    "selection", [{"specimen": "nobody"}, {"mode": 99}, {"mode": 0}, {"node": 0}]
)
def test_select_with_invalid_item_raises(workspace, selection):
    with pytest.raises(engine.InputError):
        workspace.select(**selection)


def test_rebuild_with_fewer_modes_clamps_the_selected_mode(workspace):
    workspace.mode = workspace.model.sizes["mode"]
    workspace.rebuild(variance=0.01)
    assert workspace.mode == 1


def test_hold_moves_the_landmark_to_its_target(workspace):
    workspace.deform([1.5])
    target = workspace.shape()["points"].values[0, 20]
    workspace.deform([])
    start = workspace.shape()["points"].values[0, 20]
    workspace.hold(20, target)
    residual = workspace.shape()["points"].values[0, 20] - target
    assert np.linalg.norm(residual) < 0.1 * np.linalg.norm(start - target)


def test_drag_with_numeric_labels_constrains_the_dragged_landmark():
    points = np.random.default_rng(0).normal(size=(6, 5, 2))
    landmarks = engine.as_landmarks(points).assign_coords(landmark=list("12345"))
    animator = pdmwidgets.ModeAnimator(landmarks)
    workspace = animator.workspace
    target = workspace.model["aligned"].values[0, 2]
    animator._handle_drag(index=2, xy=target.tolist(), deviations=None)
    expected = engine.drag_shape(workspace.model, {"3": target})
    np.testing.assert_allclose(workspace.shape()["points"], expected["points"])
