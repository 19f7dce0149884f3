"""The stages one at a time, against `build`."""

import numpy as np
import pytest
import xarray as xr

import engine

HANDS = engine.datasets.hands(10).assign_coords(specimen=range(10))


def compute_variance(landmarks):
    return engine.fit_pdm(landmarks)["total_variance"].item()


def test_stages_in_sequence_equal_hill_taylor_build():
    study = engine.build(HANDS, 64, "hill-taylor")
    approximate = engine.approximate_landmarks(HANDS, 64, "hill-taylor")
    xr.testing.assert_identical(approximate, study["approximate"].to_dataset())
    xr.testing.assert_identical(engine.merge_tree(HANDS, "hill-taylor"), study["tree"].to_dataset())
    before = approximate.copy(deep=True)
    refined = engine.refine_landmarks(approximate, HANDS, "simplex")
    np.testing.assert_allclose(refined["points"], study["landmarks"]["points"], atol=1e-6)
    xr.testing.assert_identical(approximate, before)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("refinement", ["auto", "simplex"])
def test_refine_landmarks_on_displaced_landmarks_reduces_error(refinement, direction):
    truth = engine.datasets.hands(10, truth=True)["points"].values
    count = truth.shape[1]
    columns = np.r_[
        np.arange(0, count // 2, count // 40), np.arange(count // 2, count - 9, count // 20)
    ]
    offsets = np.array([-2, 2, -1, 1, 0] * 2)[:, None] * count // 200
    displaced = np.take_along_axis(
        truth, ((columns + offsets) % count)[:, ::direction, None], axis=1
    )
    initial = engine.as_landmarks(displaced)
    refined = engine.refine_landmarks(initial, engine.as_outlines(truth), refinement)
    errors = [
        np.abs(p - truth[:, columns[::direction]]).mean()
        for p in (displaced, refined["points"].values)
    ]
    assert errors[1] < 0.8 * errors[0]
    assert compute_variance(refined) < compute_variance(initial)
    assert (refined["landmark"] == initial["landmark"]).all()


@pytest.mark.parametrize("refinement", ["auto", "simplex", "none"])
def test_refine_landmarks_keeps_absence_and_pairs_by_id(refinement):
    outlines = engine.datasets.capillaries(8)
    initial = engine.approximate_landmarks(outlines, 40)
    refined = engine.refine_landmarks(initial, outlines, refinement)
    assert (refined["points"].notnull().all("space") == initial["present"]).all()
    shuffled = engine.refine_landmarks(
        initial, outlines.isel(specimen=slice(None, None, -1)), refinement
    )
    xr.testing.assert_allclose(shuffled, refined)
    moved = np.abs(refined["points"] - initial["points"]).max()
    assert (moved < 1e-9) == (refinement == "none")


@pytest.mark.parametrize("refinement", ["auto", "simplex"])
def test_refine_landmarks_on_open_curves_keeps_ends_and_correspondence(refinement):
    truth = engine.datasets.hands(8, truth=True)["points"].values
    arcs = truth[:, : truth.shape[1] // 2].copy()
    arcs[3] *= [-1, 1]
    outlines = engine.as_outlines(
        [arc[:: 1 - k % 2 * 2] for k, arc in enumerate(arcs)], kind="open"
    )
    initial = engine.approximate_landmarks(outlines, 30, mirror=[3])
    refined = engine.refine_landmarks(initial, outlines, refinement)
    ends = {"landmark": [0, -1]}
    np.testing.assert_allclose(refined["points"][ends], initial["points"][ends], atol=1e-6)

    def compute_error(landmarks):
        """Return the mean standard deviation of the true parameter at each landmark."""
        distances = np.linalg.norm(landmarks["points"].values[:, :, None] - arcs[:, None], axis=3)
        return distances.argmin(axis=2).std(axis=0).mean()

    spaced = engine.build(outlines, 30, "equal-spacing", mirror=[3])["landmarks"]
    assert compute_error(refined) < 0.75 * compute_error(spaced)
    if refinement == "auto":
        assert compute_error(refined) < compute_error(initial)


def test_refine_landmarks_off_their_outlines_raises():
    points = engine.approximate_landmarks(HANDS, 20)["points"].values

    def refine_changed(specimen_points, ids=None):
        changed = points.copy()
        changed[4] = specimen_points
        return engine.refine_landmarks(engine.as_landmarks(changed, ids), HANDS)

    for specimen_points, message in [
        (points[4] + points[4].std(axis=0), "'4' has a landmark that is not on"),
        (points[4][[1, 0, *range(2, 20)]], "'4' has landmarks that coincide or are out of order"),
        (points[4][::-1], "'4' go the other way round"),
        (np.r_[points[4, 1:], [[np.nan] * 2]], "'4' has a missing landmark"),
    ]:
        with pytest.raises(engine.InputError, match=message):
            refine_changed(specimen_points)
    with pytest.raises(engine.InputError, match="'10' has no outline"):
        refine_changed(points[4], range(1, 11))


def test_match_costs_agree_with_single_matches():
    costs = engine.match_costs(HANDS.isel(specimen=[4, 2, 7]), "curvature")
    single = engine.match(HANDS.sel(specimen=2), HANDS.sel(specimen=7), "curvature")["cost"]
    assert costs.sel(specimen=7, partner=2) == pytest.approx(single.item())
    np.testing.assert_array_equal(costs, costs.T)


@pytest.mark.parametrize("stage", [engine.merge_tree, engine.approximate_landmarks])
def test_early_stage_runs_no_refinement_and_no_model(stage):
    stages = set()
    with engine.report_progress(lambda name, _: stages.add(name)):
        stage(HANDS.isel(specimen=slice(4)), method="equal-spacing")
    assert "Merging similar shapes" in stages
    assert not stages & {"Checking start points", "Refining", "Fitting the model"}
