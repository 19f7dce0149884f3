import numpy as np
import pytest
import xarray as xr

import engine
from engine.diagnostics import specificity
from engine.diagnostics.specificity import specificity_experiment


def test_specificity_experiment_fits_are_nearer_the_original():
    result = specificity_experiment(engine.datasets.faces())
    assert result["to_original"].shape == (3, 25)
    last = result.sel(level=25)
    assert (last["to_original"] < last["to_perturbed"]).all()
    # The mean length of a Gaussian step in the plane.
    assert (last["to_original"] < 0.5 * np.sqrt(np.pi / 2)).all()
    assert (result["to_perturbed"][:, ::4].diff("level") > 0).all()


def test_specificity_experiment_is_independent_of_batch_size(monkeypatch):
    expected = specificity_experiment(engine.datasets.kites(), levels=5)
    monkeypatch.setattr(specificity, "MAX_BATCH_POINT_COUNT", 800)
    xr.testing.assert_allclose(specificity_experiment(engine.datasets.kites(), levels=5), expected)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("kites", {"levels": 2.5}, "whole number"),
        ("kites", {"noise": -1}, "noise must be a positive"),
        ("vectors", {}, "Expected landmarks"),
    ],
)
def test_specificity_experiment_with_invalid_input_raises(data, options, message):
    with pytest.raises(engine.InputError, match=message):
        specificity_experiment(getattr(engine.datasets, data)(), **options)


def test_default_structured_model_is_more_specific_than_the_plain_one():
    result = specificity_experiment(engine.datasets.faces(), levels=15, noise=0.3)["to_original"]
    ratios = result.sel(model="spdm") / result.sel(model="pdm")
    assert ratios.sel(level=15) < 0.7
    assert ratios.sel(level=1) < 1.1
