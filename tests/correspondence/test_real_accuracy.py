"""Regression baselines of the default method on real outlines."""

import numpy as np
import pytest

import engine
from tests.support.real_data import DATA_DIRECTORY, load_referee, make_referee_trial

pytestmark = pytest.mark.realdata

#: The method's constants were not tuned on these.
SEEDS = range(100, 105)
#: The mean key-point error that was measured on those seeds, in percent of the perimeter.
BASELINE_ERRORS = {
    "hands": 0.110,
    "leaves": 0.685,
    "lungs": 0.161,
    "hearts": 1.55,
    "symbols": 0.847,
}
#: The relative increase over a baseline that counts as a regression.
REGRESSION_TOLERANCE = 0.1
#: A specimen with a larger error, in percent of the perimeter, has a cyclic mismatch.
MAX_SPECIMEN_ERROR = 7


@pytest.mark.parametrize("name", BASELINE_ERRORS)
def test_build_on_real_outlines_keeps_baseline_error_and_compactness(name):
    errors = []
    variance_ratios = []
    for seed in SEEDS:
        case = make_referee_trial(name, seed)
        landmarks = engine.build(engine.as_outlines(case.outlines))["landmarks"]
        score = load_referee().score(case, landmarks["points"].values)
        assert score.worst < MAX_SPECIMEN_ERROR
        assert score.disordered == 0
        assert score.gap < 3
        assert not landmarks["mirrored"].any()
        errors.append(score.error)
        manual_score = load_referee().score(case, load_referee().manual(case))
        variance_ratios.append(score.variance / manual_score.variance)
    assert np.mean(errors) <= (1 + REGRESSION_TOLERANCE) * BASELINE_ERRORS[name]
    assert np.mean(variance_ratios) < 1


def test_build_on_birds_reflects_those_that_face_the_other_way():
    study = engine.build(engine.read_outlines(DATA_DIRECTORY / "masks/mpeg7_bird"))
    mirrored = study["landmarks"]["mirrored"]
    assert mirrored.sel(specimen=["bird-13", "bird-20"]).all()
    assert not mirrored.sel(specimen=["bird-16", "bird-17", "bird-18", "bird-19"]).any()


# Most seeds pass without `rescore_with_neighbours`. On these, a leaf is mismatched without it.
@pytest.mark.parametrize("seed", [5, 8, 11])
def test_place_on_leaf_far_from_mean_uses_its_neighbours(seed):
    case = make_referee_trial("leaves", seed, size=60)
    study = engine.build(engine.as_outlines(case.outlines[:30]))
    placed = engine.place(study, engine.as_outlines(case.outlines[30:]))
    points = np.concatenate([study["landmarks"]["points"], placed["points"]])
    assert load_referee().score(case, points).worst < MAX_SPECIMEN_ERROR
