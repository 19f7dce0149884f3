import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.geometry.planar import to_complex, to_real
from engine.geometry.procrustes import align_shapes
from engine.imputation import classical, default_method
from engine.imputation.api import IMPUTATION_METHODS
from tests.support.landmark_sets import (
    compute_coverage,
)
from tests.support.real_data import load_set

SQUARE = np.array([[0.0, 0], [2, 0], [2, 2], [0, 2]])


def make_rings(count=40, landmark_count=16, noise=0.002, seed=0):
    """Return rings (specimen, landmark, 2) with three smooth modes, in random poses."""
    rng = np.random.default_rng(seed)
    ring = np.exp(2j * np.pi * np.arange(landmark_count) / landmark_count)
    shapes = ring + 0.08 * rng.normal(size=(count, 3)) @ [ring**2, ring**-1, ring**3]
    shapes += noise * rng.normal(0, 1, (count, landmark_count, 2)) @ [1, 1j]
    factor = rng.uniform(0.8, 1.2, (count, 1)) * np.exp(1j * rng.uniform(-3, 3, (count, 1)))
    return to_real(factor * shapes + rng.normal(size=(count, 1)))


def remove_points(points, fraction=0.2, seed=0):
    missing = np.random.default_rng(seed).random(points.shape[:2]) < fraction
    return engine.as_landmarks(np.where(missing[..., None], np.nan, points))


def compute_error(completed, true_points):
    return np.sqrt(
        ((completed["points"].values - true_points)[completed["imputed"].values] ** 2).mean()
    )


@pytest.mark.parametrize("method", IMPUTATION_METHODS)
def test_impute_marks_missing_points_and_changes_nothing_else(method):
    landmarks = remove_points(make_rings())
    before = landmarks.copy(deep=True)
    completed = engine.impute(landmarks, method)
    missing = np.isnan(landmarks["points"].values[..., 0])
    assert (completed["imputed"].values == missing).all()
    assert np.isfinite(completed["points"]).all()
    assert (completed["points"].values[~missing] == landmarks["points"].values[~missing]).all()
    assert ("covariance" in completed) == (method in ("auto", "em"))
    xr.testing.assert_identical(landmarks, before)


def test_impute_error_decreases_with_the_data_that_a_method_uses():
    true_points = make_rings()
    errors = {
        method: compute_error(engine.impute(remove_points(true_points), method), true_points)
        for method in IMPUTATION_METHODS
    }
    assert errors["auto"] < 0.005
    assert errors["auto"] < errors["em"] < errors["dear"] < errors["mean"]
    assert max(errors["iterated-pca"], errors["tps"]) < errors["dear"]


@pytest.mark.parametrize("method", IMPUTATION_METHODS)
def test_impute_with_identical_shapes_is_exact(method):
    true_points = np.array([SQUARE * scale + scale for scale in (1.0, 2, 3, 4)])
    points = true_points.copy()
    points[0, 1] = points[2, 3] = np.nan
    completed = engine.impute(engine.as_landmarks(points), method)
    np.testing.assert_allclose(completed["points"], true_points, atol=1e-7)


@given(st.integers(0, 99), st.integers(-9, 9))
def test_impute_auto_is_invariant_to_pose_and_order(seed, power):
    rng = np.random.default_rng(seed)
    landmarks = remove_points(make_rings(14, 10, 0.01, seed), 0.15, seed)
    factor = 10.0**power * np.exp(1j * rng.uniform(-3, 3, (14, 1)))
    moved = to_real(factor * (to_complex(landmarks["points"].values) + 1000))
    order = rng.permutation(14)
    first = engine.impute(landmarks)
    second = engine.impute(engine.as_landmarks(moved[order])).isel(specimen=np.argsort(order))
    restored = to_complex(second["points"].values) / factor - 1000
    np.testing.assert_allclose(to_real(restored), first["points"], atol=1e-6)
    np.testing.assert_allclose(second["uncertainty"] / abs(factor), first["uncertainty"], rtol=1e-4)


@pytest.mark.parametrize("method", ["auto", "em"])
def test_impute_covariance_covers_true_points_in_every_frame(method):
    rng = np.random.default_rng(0)
    # Noise along x only: the ellipses are thin, so they must rotate and reflect with the specimen.
    shapes = to_complex(make_rings(1, 12)) + 0.03 * rng.normal(size=(400, 12))
    shapes += 0.006j * rng.normal(size=shapes.shape)
    shapes *= np.exp(1j * rng.uniform(-3, 3, (400, 1))) * rng.uniform(1, 50, (400, 1))
    mirrored = np.arange(400) % 2 == 0
    true_points = to_real(np.where(mirrored[:, None], -shapes.conj(), shapes))
    completed = engine.impute(
        remove_points(true_points, 0.15).assign(mirrored=("specimen", mirrored)), method
    )
    assert 0.85 < compute_coverage(completed, true_points) < 0.95
    trace = np.trace(completed["covariance"].values, axis1=2, axis2=3)
    np.testing.assert_allclose(trace, completed["uncertainty"] ** 2)
    assert ((trace > 0) == completed["imputed"].values).all()


def test_impute_keeps_absent_points_unless_requested():
    kites = engine.datasets.kites()
    assert not engine.impute(kites)["imputed"].any()
    completed = engine.impute(kites, absent=True)
    assert (completed["present"] == kites["present"]).all()
    # The side of the square decreases linearly, through zero.
    np.testing.assert_allclose(completed["points"].values[:, 6, 0], 75 - kites["r"], atol=0.1)


def test_impute_twice_keeps_imputed_and_covariance():
    once = engine.impute(remove_points(make_rings()))
    xr.testing.assert_identical(engine.impute(once), once)


@pytest.mark.parametrize("landmark_count", [128, 700])
def test_impute_with_long_missing_run_in_dense_landmarks_is_accurate(landmark_count):
    true_points = make_rings(30, landmark_count, 0.0)
    points = true_points.copy()
    points[:15, landmark_count // 2 :] = points[20, 3] = np.nan
    completed = engine.impute(engine.as_landmarks(points))
    assert compute_error(completed, true_points) < 0.002
    assert ((completed["uncertainty"] > 0) == completed["imputed"]).all()


def test_impute_auto_does_not_overfit_an_independent_part():
    capillaries = engine.datasets.capillaries(64, truth=True)
    complete = capillaries.isel(specimen=capillaries["present"].all("landmark").values)
    points = complete["points"].values.copy()
    points[::2, complete["landmark_part"].values == "lumen"] = np.nan
    incomplete = complete.assign(points=complete["points"].copy(data=points))
    auto_error, mean_error = (
        compute_error(engine.impute(incomplete, method), complete["points"].values)
        for method in ("auto", "mean")
    )
    assert auto_error < 1.1 * mean_error


def test_impute_with_interleaved_subsets_restores_their_order(monkeypatch):
    monkeypatch.setattr(default_method, "MAX_CONTROL_COUNT", 16)
    true_points = make_rings(landmark_count=41)
    assert compute_error(engine.impute(remove_points(true_points)), true_points) < 0.005


def test_impute_auto_does_not_overfit_noise():
    true_points = make_rings(1, 30) + 0.02 * np.random.default_rng(0).normal(size=(30, 30, 2))
    auto_error, mean_error = (
        compute_error(engine.impute(remove_points(true_points), method), true_points)
        for method in ("auto", "mean")
    )
    assert auto_error < 1.1 * mean_error


@given(st.integers(0, 999), st.integers(2, 6), st.integers(3, 7))
def test_impute_with_tiny_random_sets_is_finite(seed, count, landmark_count):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 1, (count, landmark_count, 2))
    points[1:, 2:][rng.random((count - 1, landmark_count - 2)) < 0.6] = np.nan
    completed = engine.impute(engine.as_landmarks(points))
    assert np.isfinite(completed["points"]).all() and np.isfinite(completed["uncertainty"]).all()


@pytest.mark.parametrize("method", ["auto", "em", "iterated-pca"])
def test_impute_with_table_returns_the_same_type(method):
    vectors = engine.datasets.vectors()
    incomplete = vectors.where(np.random.default_rng(1).random(vectors.shape) > 0.2)
    completed = engine.impute(incomplete, method)
    assert (
        abs(completed - vectors).mean()
        < 0.2 * abs(engine.impute(incomplete, "mean") - vectors).mean()
    )
    assert (completed == incomplete).sum() == incomplete.count()
    frame = engine.impute(incomplete.to_pandas().astype("Float64"), method)
    pd.testing.assert_frame_equal(frame, completed.to_pandas())
    np.testing.assert_array_equal(engine.impute(incomplete.values, method), completed)


def test_impute_mean_and_dear_equal_closed_form():
    table = [[0, 0], [2, 2], [4, 4], [8, np.nan]]
    assert engine.impute(table, "mean")[3, 1] == 2
    # Filled with 2, the scatter is [[35, 8], [8, 8]], and the last row is (4.5, 0) off the mean.
    angle = np.arctan2(2 * 8, 35 - 8) / 2
    assert engine.impute(table, "dear")[3, 1] == pytest.approx(2 + 4.5 * np.sin(2 * angle) / 2)


def test_impute_em_is_invariant_to_column_units():
    table = engine.datasets.vectors().values.copy()
    table[::3, 0] = table[1::4, 5] = np.nan
    units = np.logspace(-6, 6, 10)
    np.testing.assert_allclose(
        engine.impute(table * units, "em"), engine.impute(table, "em") * units
    )


def test_impute_published_stop_equals_fraction_of_complete_examples():
    true_points = make_rings()
    landmarks = remove_points(true_points, 0.08)
    fraction = float(landmarks["points"].notnull().all(["landmark", "space"]).mean())
    result = engine.impute(landmarks, "iterated-pca", stop="published")
    xr.testing.assert_equal(result, engine.impute(landmarks, "iterated-pca", stop=fraction))
    assert compute_error(result, true_points) > 2 * compute_error(
        engine.impute(landmarks, "iterated-pca"), true_points
    )


@pytest.mark.parametrize("method", ["em", "iterated-pca"])
def test_impute_without_convergence_warns(method, monkeypatch):
    monkeypatch.setattr(classical, "MAX_ITERATION_COUNT", 2)
    with pytest.warns(engine.InputWarning, match="did not converge"):
        assert np.isfinite(engine.impute(remove_points(make_rings()), method)["points"]).all()


@pytest.mark.parametrize("fit", [engine.impute, engine.fit_pdm, engine.fit_spdm])
@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ([np.s_[:, 2]], "'a_2' is observed in no specimen"),
        ([np.s_[1, 1:]], "'two' has too few points to align"),
        ([np.s_[1]], "'two' has too few points to align"),
        ([np.s_[:2, 3:], np.s_[2:, :3]], r"'three', 'four' \(with 'b'\).*'one', 'two'.*no part"),
    ],
)
def test_impute_and_fit_with_unalignable_specimens_name_them(fit, missing, message):
    points = make_rings(4, 6)
    for index in missing:
        points[index] = np.nan
    landmarks = engine.as_landmarks(points, ["one", "two", "three", "four"], parts="aaabbb")
    with pytest.raises(engine.InputError, match=message):
        fit(landmarks)


def test_impute_with_chain_of_shared_parts_is_exact():
    true_points = np.tile(make_rings(1, 12), (3, 1, 1)) * [[[1]], [[2]], [[3]]]
    points = true_points.copy()
    points[0, 6:] = points[1, :3] = points[1, 9:] = points[2, :6] = np.nan
    np.testing.assert_allclose(
        engine.impute(engine.as_landmarks(points))["points"], true_points, atol=1e-6
    )


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones((3, 3)), {"method": "knn"}, "'knn' is not known"),
        (np.ones((3, 3)), {"method": "tps"}, "needs landmarks"),
        (np.ones((3, 3)), {"stop": 99}, "stop must be in .*got 99"),
        (np.ones((3, 3, 2)), {}, "as_landmarks"),
        (pd.DataFrame({"a": [1, 2], "b": [None, None]}), {}, "Column 'b'"),
        ([[1, 2], [np.inf, 3]], {}, "Row '1'"),
        ([["a", "b"]], {}, "real numbers"),
        ("hands.tps", {}, "Expected landmarks"),
    ],
)
def test_impute_with_invalid_input_raises(data, options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.impute(data, **options)


def load_incomplete_hands(missing, seed):
    """Return real hands aligned after removing a fraction or a "run", and their true points."""
    shapes = load_set("imm_hands")["shapes"]
    parts = [part for part, points in shapes[0]["parts"].items() for _ in points]
    points = np.array([np.vstack(list(shape["parts"].values())) for shape in shapes])
    count, landmark_count, _ = points.shape
    rng = np.random.default_rng(seed)
    if missing == "run":
        starts = rng.integers(landmark_count, size=(count, 1))
        removed = (np.arange(landmark_count) - starts) % landmark_count < landmark_count // 4
        removed[rng.permutation(count)[count // 2 :]] = False
    else:
        removed = rng.random((count, landmark_count)) < missing
    aligned, pose = align_shapes(np.where(removed[..., None], np.nan, points))
    landmarks = engine.as_landmarks(points, parts=parts)
    landmarks["points"].values = aligned
    return landmarks, pose.apply_inverse(points)


@pytest.mark.realdata
@pytest.mark.parametrize("missing", [0.3, "run"])
def test_impute_real_hands_beats_spline_with_nominal_coverage(missing):
    coverages = []
    for seed in range(6):
        landmarks, true_points = load_incomplete_hands(missing, seed)
        completed = engine.impute(landmarks)
        assert compute_error(completed, true_points) < compute_error(
            engine.impute(landmarks, "tps"), true_points
        )
        coverages.append(compute_coverage(completed, true_points))
    assert 0.85 < np.mean(coverages) < 0.95
