import pytest
import xarray as xr

import engine
from engine.diagnostics.imputation_error import imputation_experiment
from engine.imputation import classical


def test_imputation_experiment_on_vectors_reproduces_the_paper():
    result = imputation_experiment(engine.datasets.vectors(), [0, 0.1, 0.5], repeats=1)
    assert not result["raw_error"].sel(missing=0).any()
    half = result.sel(missing=0.5)
    best, dear, mean = (half.sel(imputer=name) for name in ("published", "dear", "mean"))
    for measure in ("raw_error", "ideal_distance"):
        assert best[measure] < dear[measure] < mean[measure]
    assert best["eigenvector_error"].sel(mode=1) < 0.02 < mean["eigenvector_error"].sel(mode=1)
    assert best["ideal_distance"] < 1.2 * result["original_ideal_distance"]
    assert best["total_variance"] / result["original_total_variance"] == pytest.approx(1, abs=0.03)
    assert mean["total_variance"] / result["original_total_variance"] < 0.6
    assert result["converged"].all()


def test_imputation_experiment_on_landmarks_is_scale_invariant():
    faces = engine.datasets.faces().isel(landmark=slice(28))
    result, larger = (
        imputation_experiment(faces.assign(points=scale * faces["points"]), 0.2, ["mean", "auto"])
        for scale in (1, 1000)
    )
    xr.testing.assert_allclose(result, larger)
    assert (
        0 < result["raw_error"].sel(imputer="auto") < 0.5 * result["raw_error"].sel(imputer="mean")
    )
    total = engine.fit_pdm(faces)["total_variance"]
    assert float(result["original_total_variance"]) == pytest.approx(float(total))


def test_imputation_experiment_counts_trials_that_do_not_converge(monkeypatch):
    monkeypatch.setattr(classical, "MAX_ITERATION_COUNT", 1)
    result = imputation_experiment(engine.datasets.vectors(), [0.3], ["mean", "em"])
    assert result["converged"].values.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("kites", {}, "has missing points already"),
        ("vectors", {"missing": [10, 50]}, "missing must be fractions"),
        ("vectors", {"methods": ["knn"]}, "not known"),
        ("vectors", {"repeats": 0}, "whole number"),
    ],
)
def test_imputation_experiment_with_invalid_input_raises(data, options, message):
    with pytest.raises(engine.InputError, match=message):
        imputation_experiment(getattr(engine.datasets, data)(), **options)
