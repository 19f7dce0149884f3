import numpy as np
import pytest
import scipy.interpolate

import engine

RNG = np.random.default_rng(0)
SOURCE = RNG.normal(size=(12, 2)) * [2, 1]
TARGET = SOURCE + 0.1 * RNG.normal(size=SOURCE.shape)


def test_deformation_grid_equals_the_spline_of_scipy():
    result = engine.deformation_grid(SOURCE, TARGET, magnification=3)
    spline = scipy.interpolate.RBFInterpolator(SOURCE, SOURCE + 3 * (TARGET - SOURCE))
    rest = result["rest"].values.reshape(-1, 2)
    np.testing.assert_allclose(result["grid"].values.reshape(-1, 2), spline(rest), atol=1e-6)
    np.testing.assert_allclose(result["arrows"], 3 * (TARGET - SOURCE))
    assert (rest.min(axis=0) < SOURCE.min(axis=0)).all()
    assert (rest.max(axis=0) > SOURCE.max(axis=0)).all()


def test_deformation_grid_ignores_a_part_that_one_group_lacks():
    means = engine.group_means(engine.datasets.faces())
    result = engine.deformation_grid(means.sel(group="moustache"), means.sel(group="shaven"))
    assert np.isfinite(result["grid"]).all()
    assert (
        result["arrows"].isnull().all("space") == (result["landmark_part"] == "moustache")
    ).all()


def test_deformation_grid_with_unequal_landmark_counts_raises():
    with pytest.raises(engine.InputError, match="12 landmarks and target has 5"):
        engine.deformation_grid(SOURCE, TARGET[:5])
