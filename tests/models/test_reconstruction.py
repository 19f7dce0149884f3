import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from tests.support.landmark_sets import make_complex_shapes, make_planar_landmarks


def test_reconstruct_accepts_plain_and_labelled_scores():
    model = engine.fit_pdm(
        make_planar_landmarks(
            make_complex_shapes(), ids=list("abcdefghijkl"), groups=list("xy" * 6)
        )
    )
    expected = model["mean_shape"] + 0.1 * model["modes"].sel(mode=2)
    labelled = xr.DataArray([0.1], coords={"mode": [2]})
    for scores in ([0, 0.1], [[0, 0.1]], {2: 0.1}, labelled, labelled[0], pd.Series({2: 0.1})):
        np.testing.assert_allclose(engine.reconstruct(model, scores)["points"][0], expected)
    np.testing.assert_allclose(engine.reconstruct(model, [])["points"][0], model["mean_shape"])
    reconstructed = engine.reconstruct(model, model["scores"])
    assert reconstructed["group"].sel(specimen="b") == "y"
    xr.testing.assert_identical(engine.reconstruct(model, model["scores"].T[::-1]), reconstructed)
    one = engine.reconstruct(model, model["scores"].sel(specimen="c"))
    xr.testing.assert_allclose(one, reconstructed.sel(specimen=["c"]))
    frame = engine.reconstruct(model, model["scores"].to_pandas())
    xr.testing.assert_allclose(frame, reconstructed.drop_vars("group"))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (np.zeros(50), "50 scores"),
        ({0: 1.0}, "modes '0'"),
        ([[0.0], [np.nan]], "Specimen '1'"),
        (np.zeros((2, 2, 2)), "array shape"),
        (["big"], "not real numbers"),
        (xr.Dataset(), "no scores"),
    ],
)
def test_reconstruct_with_invalid_scores_raises(scores, message):
    with pytest.raises(engine.InputError, match=message):
        engine.reconstruct(engine.fit_pdm(make_planar_landmarks(make_complex_shapes())), scores)
