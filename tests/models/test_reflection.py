"""Every function that aligns specimens reflects the same ones, and reports them."""

import numpy as np
import pytest
import xarray as xr

import engine
from engine import datasets
from engine.data.chirality import find_reflected

pytestmark = pytest.mark.filterwarnings("error")

HANDS = datasets.hands(24, truth=True).isel(landmark=slice(None, None, 20)).drop_dims("key")
IS_LEFT = np.isin(np.arange(24), [1, 6, 7, 15, 20])
LEFT_IDS = HANDS["specimen"].values[IS_LEFT].tolist()
MODEL = engine.fit_pdm(HANDS)


def reflect_rows(landmarks, rows):
    points = landmarks["points"].values.copy()
    points[rows, :, 0] *= -1
    return landmarks.assign(points=landmarks["points"].copy(data=points))


def remove_points(landmarks, fraction):
    is_kept = np.random.default_rng(0).random(landmarks["present"].shape) > fraction
    return landmarks.assign(points=landmarks["points"].where(is_kept[..., None]))


def make_mixed_outlines(count, left_rows):
    hands = datasets.hands(count)
    curves = [engine.get_outline(hands, row) for row in range(count)]
    mixed = [curve * [-1, 1] if row in left_rows else curve for row, curve in enumerate(curves)]
    return engine.as_outlines(curves), engine.as_outlines(mixed)


MIXED = reflect_rows(HANDS, IS_LEFT)
SIDE_INDEPENDENT_RESULTS = {
    "build": lambda data: engine.build(data)["model"]["scores"],
    "fit_pdm": lambda data: engine.fit_pdm(data)["scores"],
    "fit_spdm": lambda data: engine.fit_spdm(data)["scores"],
    "project": lambda data: engine.project(MODEL, data)["scores"],
    "nearest_plausible": lambda data: engine.nearest_plausible(MODEL, data)["scores"],
    "model_distances": lambda data: engine.model_distances(MODEL, data)["from_model"],
    "suspects": lambda data: engine.suspects(data)["suspicion"],
    "suspects_new": lambda data: engine.suspects(MODEL, data)["suspicion"],
    "procrustes_anova": lambda data: engine.procrustes_anova(data, permutations=9)["f"],
    "group_means": lambda data: engine.group_means(data)["points"],
    "variance_table": lambda data: engine.variance_table(data)["variance"],
    "impute": lambda data: abs(engine.impute(remove_points(data, 0.2))["points"]),
    "complete": lambda data: abs(engine.complete(MODEL, remove_points(data, 0.2))["points"]),
    "imputation_experiment": lambda data: engine.imputation_experiment(data, [0.1], "mean")[
        "raw_error"
    ],
    "specificity_experiment": lambda data: engine.specificity_experiment(data, levels=2)[
        "to_original"
    ],
}


@pytest.mark.parametrize("name", SIDE_INDEPENDENT_RESULTS)
def test_functions_with_mixed_sides_warn_once_and_equal_the_one_sided_result(name):
    compute = SIDE_INDEPENDENT_RESULTS[name]
    with pytest.warns(engine.InputWarning, match="5 in all.*" + ".*".join(LEFT_IDS)) as caught:
        actual = compute(MIXED)
    assert len(caught) == 1
    xr.testing.assert_allclose(actual, compute(HANDS), atol=1e-7)


@pytest.mark.parametrize(
    "function",
    [
        engine.fit_pdm,
        engine.fit_spdm,
        engine.impute,
        lambda data, **options: engine.project(MODEL, data, **options),
        lambda data, **options: engine.complete(MODEL, data, **options),
        lambda data, **options: engine.nearest_plausible(MODEL, data, **options),
        lambda data, **options: engine.model_distances(MODEL, data, **options),
        lambda data, **options: engine.suspects(MODEL, data, **options).sortby("specimen"),
    ],
)
def test_functions_follow_and_record_the_mirror_option(function):
    with pytest.warns(engine.InputWarning, match="Reflected"):
        np.testing.assert_array_equal(function(MIXED)["mirrored"], IS_LEFT)
    assert not function(MIXED, mirror=False)["mirrored"].any()
    assert np.flatnonzero(function(MIXED, mirror=["hand_03"])["mirrored"]).tolist() == [2]
    with pytest.raises(engine.InputError, match="no specimen 'foot'"):
        function(MIXED, mirror=["foot"])


def test_project_on_model_that_kept_both_sides_reflects_nothing():
    model = engine.fit_pdm(reflect_rows(HANDS, [3]), mirror=False)
    fit = engine.project(model, reflect_rows(HANDS, [3]))
    np.testing.assert_allclose(fit["scores"], model["scores"], atol=1e-9)
    assert not engine.project(engine.build(HANDS, mirror=False), MIXED)["mirrored"].any()


def test_project_with_marks_for_the_opposite_side_inverts_them():
    marked = MIXED.assign(mirrored=("specimen", ~IS_LEFT))
    with pytest.warns(engine.InputWarning, match="5 in all"):
        fit = engine.project(MODEL, marked)
    np.testing.assert_allclose(fit["scores"], MODEL["scores"], atol=1e-9)


def test_fit_pdm_with_equal_sides_does_not_depend_on_order():
    halves = reflect_rows(HANDS, slice(12))
    with pytest.warns(engine.InputWarning, match="12 in all"):
        forward = engine.fit_pdm(halves)
        backward = engine.fit_pdm(halves.isel(specimen=slice(None, None, -1)))
    xr.testing.assert_equal(forward["mirrored"], backward["mirrored"].sortby("specimen"))


@pytest.mark.parametrize("function", [engine.build, engine.fit_pdm])
def test_fit_reflecting_exactly_one_group_warns_of_confounding(function):
    groups = np.where(IS_LEFT, "sinistral", np.resize(["a", "b"], 24))
    with pytest.warns(engine.InputWarning, match="Side and group coincide.*'sinistral'"):
        function(MIXED.assign_coords(group=("specimen", groups)))
    with pytest.warns(engine.InputWarning) as caught:
        function(MIXED)
    assert "coincide" not in str(caught[0].message)


def test_fit_pdm_with_curves_that_bend_both_ways_reflects_nothing():
    rng = np.random.default_rng(0)
    x = np.linspace(-0.5, 0.5, 12)
    y = rng.normal(0, 0.4, (30, 1)) * x**2
    points = np.stack([np.broadcast_to(x, y.shape), y], axis=-1) + rng.normal(0, 0.002, (30, 12, 2))
    model = engine.fit_pdm(engine.as_landmarks(points))
    assert not model["mirrored"].any()
    assert not engine.project(model, engine.as_landmarks(points * [1, -1]))["mirrored"].any()


def test_project_with_nearly_collinear_fragment_reflects_nothing():
    rng = np.random.default_rng(0)
    template = np.array([[0, 0], [1, 0], [2, 0], [2, 1], [0, 2.0]])
    points = template + rng.normal(0, 0.03, (60, 5, 2))
    model = engine.fit_pdm(engine.as_landmarks(points[:30]))
    points[:, 3:] = np.nan
    assert not engine.project(model, engine.as_landmarks(points[30:]))["mirrored"].any()


def test_find_reflected_in_three_dimensions_marks_the_minority():
    rng = np.random.default_rng(0)
    rotations = np.linalg.qr(rng.normal(size=(20, 3, 3))).Q
    points = (rng.normal(size=(10, 3)) + rng.normal(0, 0.05, (20, 10, 3))) @ rotations
    rotations_are_proper = np.linalg.det(rotations) > 0
    points[~rotations_are_proper, :, 0] *= -1
    points[:4, :, 1] *= -1
    assert np.flatnonzero(find_reflected(points)).tolist() == [0, 1, 2, 3]


def test_match_costs_with_mixed_sides_equal_one_sided_costs():
    one_sided, mixed = make_mixed_outlines(6, [2])
    with pytest.warns(engine.InputWarning, match="1 in all.*'2'"):
        costs = engine.match_costs(mixed)
    assert np.flatnonzero(costs["mirrored"]).tolist() == [2]
    np.testing.assert_allclose(costs, engine.match_costs(one_sided), atol=1e-6)


def test_match_with_mirror_image_reflects_it():
    a = engine.get_outline(datasets.hands(1), 0)
    with pytest.warns(engine.InputWarning, match="'b'"):
        pair = engine.match(a, 2 * a * [-1, 1])
    assert pair["mirrored"] and pair["scale"] == pytest.approx(0.5, abs=2e-3)
    np.testing.assert_allclose(pair["aligned"], pair["a"], atol=0.03 * a.std(axis=0).min())
    assert engine.match(a, a * [-1, 1], mirror=False)["cost"] > pair["cost"]


def test_refine_landmarks_with_mixed_sides_equals_one_sided_refinement():
    one_sided, mixed = make_mixed_outlines(8, [5])
    landmarks = engine.approximate_landmarks(one_sided, 24).drop_vars("mirrored")
    with pytest.warns(engine.InputWarning, match="1 in all.*'5'"):
        refined = engine.refine_landmarks(reflect_rows(landmarks, [5]), mixed)
    assert np.flatnonzero(refined["mirrored"]).tolist() == [5]
    expected = engine.refine_landmarks(landmarks, one_sided)["points"]
    np.testing.assert_allclose(reflect_rows(refined, [5])["points"], expected, atol=1e-3)
