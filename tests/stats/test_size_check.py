"""Centroid size as a variable, on input that was or was not scaled."""

import numpy as np
import pytest

import engine
from engine import datasets

pytestmark = pytest.mark.filterwarnings("error")


HANDS = datasets.hands(30, truth=True).isel(landmark=slice(None, None, 20))
HAND_MODEL = engine.fit_pdm(HANDS)


def make_scaled_inputs():
    aligned = HAND_MODEL["aligned"].values
    mean = HAND_MODEL["mean_shape"].values / np.linalg.norm(HAND_MODEL["mean_shape"])
    cosines = (aligned * mean).sum(axis=(1, 2), keepdims=True)
    points = HANDS["points"].values @ [1, 1j]
    bookstein = (points - points[:, :1]) / (points[:, 9:10] - points[:, :1])
    return {
        "rounded": aligned.round(3),
        "rescaled": 250 * aligned + 400,
        "tangent": aligned / cosines,
        "full_fit": aligned * cosines,
        "unit_size_only": HANDS["points"].values / HAND_MODEL["size"].values[:, None, None],
        "bookstein": np.stack([bookstein.real, bookstein.imag], axis=-1),
        "sampled": engine.sample_shapes(HAND_MODEL, 30)["points"].values,
    }


@pytest.mark.parametrize("name", make_scaled_inputs())
def test_size_variable_of_scaled_input_raises(name):
    landmarks = engine.as_landmarks(make_scaled_inputs()[name], groups=HANDS["group"])
    with pytest.raises(engine.InputError, match=r"'log_size' cannot be used.*already scaled"):
        engine.regress_shape(landmarks)
    with pytest.raises(engine.InputError, match="'size' cannot be used"):
        engine.procrustes_anova(landmarks, covariates="size")
    engine.regress_shape(landmarks, {"log_centroid_size": np.log(HAND_MODEL["size"].values)})


def test_size_variable_of_selection_from_aligned_landmarks_warns():
    selection = engine.as_landmarks(HAND_MODEL["aligned"].values[:, :12])
    with pytest.warns(engine.InputWarning, match="measures shape and not size"):
        engine.regress_shape(selection)


def test_size_variable_of_input_aligned_without_scaling_is_accepted():
    aligned = engine.as_landmarks(engine.fit_pdm(HANDS, scale=False)["aligned"].values)
    expected = engine.regress_shape(HAND_MODEL)["f"]
    assert engine.regress_shape(aligned)["f"] == pytest.approx(expected.item())
