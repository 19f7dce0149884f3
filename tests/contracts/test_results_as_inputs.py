"""Every returned shape or score table is valid input, and keeps its labels."""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from engine import datasets

pytestmark = pytest.mark.filterwarnings("ignore::engine.InputWarning")

GROUPS = list("abcd")


@cache
def make_study():
    outlines = datasets.capillaries(16).assign_coords(group=("specimen", GROUPS * 4))
    return engine.build(outlines.assign_attrs(y_axis="down"), 24)


@cache
def make_results():
    """Return each result with its ids and groups."""
    study = make_study()
    landmarks = study["landmarks"].to_dataset()
    ids = landmarks["specimen"].values.tolist()
    regression = engine.regress_shape(study)
    means = engine.group_means(study)
    fit = engine.project(study, landmarks)
    per_specimen = {
        "place": engine.place(study, study["outlines"].to_dataset()),
        "impute": engine.impute(landmarks),
        "complete": engine.complete(study, landmarks),
        "project": fit,
        "reconstruct": engine.reconstruct(study, fit),
        "nearest_plausible": engine.nearest_plausible(study, landmarks),
        "regress_shape": regression,
        "adjusted": regression["adjusted"],
        "aligned": study["model"]["aligned"],
        "limit_scores": engine.limit_scores(study, fit),
        "scores": study["model"]["scores"],
        "score_table": engine.score_table(study),
        "result_tables": engine.result_tables(study)["scores"],
    }
    target = {0: study["model"]["mean_shape"].values[0]}
    single = {
        "one_projection": fit.isel(specimen=1),
        "drag_shape": engine.drag_shape(study, target, fit.isel(specimen=1)),
        "score_table_row": engine.score_table(study).iloc[1],
    }
    return {
        **{name: (result, ids, GROUPS * 4) for name, result in per_specimen.items()},
        **{name: (result, ids[1:2], ["b"]) for name, result in single.items()},
        "group_means": (means, GROUPS, GROUPS),
        "group_mean_points": (means["points"], GROUPS, GROUPS),
        "group_mean_scores": (means["scores"], GROUPS, GROUPS),
        "one_group_mean": (means.sel(group="c"), ["c"], ["c"]),
        "sample_shapes": (engine.sample_shapes(study, 12), list(range(12)), None),
        "mean_shape": (study["model"]["mean_shape"], [0], None),
        "deformation_grid": (engine.deformation_grid(*means["points"][:2]), [0], None),
    }


SHAPES_WITH_SCORES = ["project", "nearest_plausible", "group_means", "sample_shapes"]
SINGLE_SHAPES_WITH_SCORES = ["one_projection", "drag_shape", "one_group_mean"]
SHAPE_SETS = [
    *SHAPES_WITH_SCORES,
    *("place", "impute", "complete", "reconstruct", "regress_shape", "adjusted", "aligned"),
    "group_mean_points",
]
SINGLE_SHAPES = [*SINGLE_SHAPES_WITH_SCORES, "mean_shape", "deformation_grid"]
LABELLED_SCORES = [
    *SHAPES_WITH_SCORES,
    *SINGLE_SHAPES_WITH_SCORES,
    *("limit_scores", "scores", "group_mean_scores"),
]
SCORE_TABLES = ["score_table", "result_tables", "score_table_row"]


def assert_labels_kept(result, ids, groups):
    result = result.sel(specimen=ids)
    assert result.sizes["specimen"] == len(ids)
    if groups is not None:
        assert result["group"].values.tolist() == groups
    if "landmark" in result.dims:
        for name in ("landmark", "landmark_part", "landmark_kind"):
            np.testing.assert_array_equal(result[name], make_study()["model"][name])


@pytest.mark.parametrize("name", SHAPE_SETS + SINGLE_SHAPES)
def test_model_functions_with_returned_shapes_keep_labels(name):
    shapes, ids, groups = make_results()[name]
    assert_labels_kept(engine.as_landmarks(shapes), ids, groups)
    for function in (
        engine.project,
        engine.complete,
        engine.nearest_plausible,
        engine.model_distances,
        engine.suspects,
    ):
        assert_labels_kept(function(make_study(), shapes), ids, groups)


@pytest.mark.parametrize("name", SHAPE_SETS)
def test_fit_functions_with_returned_shapes_keep_labels(name):
    shapes, ids, groups = make_results()[name]
    for function in (engine.fit_pdm, engine.fit_spdm, engine.impute, engine.suspects):
        assert_labels_kept(function(shapes), ids, groups)
    assert_labels_kept(engine.build(shapes)["landmarks"].to_dataset(), ids, groups)
    assert engine.score_table(shapes).index.tolist() == ids
    by = {"half": np.arange(len(ids)) % 2}
    assert engine.group_means(shapes, by)["count"].sum() == len(ids)
    assert engine.procrustes_anova(shapes, by, permutations=9)["df"][-1] == len(ids) - 1
    assert engine.variance_table(shapes)["cumulative"][0, -1] == pytest.approx(100)


@pytest.mark.parametrize("suffix", [".csv", ".tps", ".nts"])
@pytest.mark.parametrize("name", SHAPE_SETS + SINGLE_SHAPES)
def test_write_landmarks_with_returned_shapes_round_trips(name, suffix, tmp_path):
    shapes, ids, groups = make_results()[name]
    engine.write_landmarks(shapes, tmp_path / f"shapes{suffix}")
    actual = engine.read_landmarks(tmp_path / f"shapes{suffix}")
    assert list(map(str, actual["specimen"].values)) == list(map(str, ids))
    assert_labels_kept(actual, actual["specimen"].values, groups if suffix == ".csv" else None)
    expected = engine.as_landmarks(shapes)
    np.testing.assert_allclose(actual["points"], expected["points"], atol=1e-6)
    assert actual.attrs["y_axis"] == expected.attrs["y_axis"]


@pytest.mark.parametrize("name", SINGLE_SHAPES)
def test_deformation_grid_accepts_a_returned_shape(name):
    shape, *_ = make_results()[name]
    grid = engine.deformation_grid(shape, shape.isel(landmark=slice(None, None, -1)))
    assert np.nanmax(np.abs(grid["arrows"])) == 0


@pytest.mark.parametrize("name", LABELLED_SCORES + SCORE_TABLES)
def test_reconstruct_with_returned_scores_keeps_labels(name):
    scores, ids, groups = make_results()[name]
    study = make_study()
    assert_labels_kept(engine.reconstruct(study, scores), ids, groups)
    limited = engine.limit_scores(study, scores, bound=1e6)
    assert_labels_kept(limited, ids, groups)
    if name in SCORE_TABLES:
        np.testing.assert_allclose(limited, study["model"]["scores"].sel(specimen=ids))
    else:
        values = scores if isinstance(scores, xr.DataArray) else scores["scores"]
        np.testing.assert_allclose(limited, np.atleast_2d(values))


@pytest.mark.parametrize("name", LABELLED_SCORES)
def test_score_table_and_plot_scores_show_the_scores_that_a_result_holds(name):
    scores, ids, _ = make_results()[name]
    expected = engine.limit_scores(make_study(), scores, bound=1e6).values
    table = engine.score_table(scores)
    assert table.index.tolist() == ids
    np.testing.assert_allclose(table.filter(like="mode_"), expected)
    axes = engine.plot_scores(scores, ax=plt.Figure().subplots())
    plotted = np.vstack([collection.get_offsets() for collection in axes.collections])
    np.testing.assert_allclose(np.sort(plotted, axis=0), np.sort(expected[:, :2], axis=0))


def test_results_in_a_scaled_frame_have_no_units():
    assert make_study()["landmarks"].attrs["units"]
    for name in ("group_means", "group_mean_points", "regress_shape", "reconstruct"):
        attrs = make_results()[name][0].attrs
        assert (attrs["units"], attrs["y_axis"]) == ("", "down")


@pytest.mark.parametrize(
    "columns", [["mode_3", "mode_2"], ["PC3", "PC2"], ["Comp3", "Comp2"], ["3", "2"], [3, 2]]
)
def test_reconstruct_applies_columns_to_the_modes_that_they_name(columns):
    model = make_study()["model"]
    table = pd.DataFrame([[0.02, 0.01]], columns=columns).assign(size=5.0)
    expected = engine.reconstruct(model, [0, 0.01, 0.02])["points"]
    for scores in (table, table.iloc[0]):
        np.testing.assert_allclose(engine.reconstruct(model, scores)["points"], expected)


def test_reconstruct_with_one_column_gives_a_shape_for_each_specimen():
    study = make_study()
    expected = engine.reconstruct(study, study["model"]["scores"].sel(mode=[2]))
    actual = engine.reconstruct(study, engine.score_table(study)["mode_2"])
    xr.testing.assert_allclose(actual, expected.drop_vars("group"))


def test_reconstruct_with_dropped_modes_warns():
    model = engine.fit_pdm(make_study(), 0.6)
    with pytest.warns(engine.InputWarning, match="the others are ignored"):
        shapes = engine.reconstruct(model, engine.result_tables(model)["scores"])
    xr.testing.assert_allclose(shapes, engine.reconstruct(model, model["scores"]))


def test_reconstruct_without_mode_columns_raises():
    with pytest.raises(engine.InputError, match="name no mode"):
        engine.reconstruct(make_study(), engine.score_table(make_study())[["size"]])


@pytest.mark.parametrize("function", [engine.project, engine.suspects, engine.model_distances])
def test_model_functions_with_outlines_suggest_place(function):
    with pytest.raises(engine.InputError, match=r"engine\.place"):
        function(make_study(), datasets.capillaries(3))


def test_project_with_displaced_labels_raises():
    points = np.random.default_rng(0).normal([[0, 0], [9, 0], [0, 5]], 0.1, (5, 3, 2))
    model = engine.fit_pdm(engine.as_landmarks(points, labels=["nose", "ear", "chin"]))
    with pytest.raises(engine.InputError, match="'jaw' is not in the model"):
        engine.project(model, engine.as_landmarks(points, labels=["ear", "nose", "jaw"]))


def test_project_on_unscaled_model_in_other_units_raises():
    landmarks = make_study()["landmarks"].to_dataset()
    with pytest.raises(engine.InputError, match="have units 'px'"):
        engine.project(engine.fit_pdm(landmarks, scale=False), landmarks.assign_attrs(units="px"))
