import sys

import numpy as np
import pytest
from matplotlib.path import Path

import engine
from engine import datasets

WITH_TRUTH = [datasets.hands, datasets.ventricles, datasets.capillaries]
OUTLINES = [*WITH_TRUTH, datasets.leaves]


def first_curves(outlines):
    part = outlines["part"].values[0]
    return [engine.get_outline(outlines, id_, part) @ [1, 1j] for id_ in outlines["specimen"]]


def crosses_itself(curve):
    edge, offset = np.roll(curve, -1) - curve, curve - curve[:, None]
    side = (edge.conj()[:, None] * offset).imag
    straddles = side * np.roll(side, -1, axis=1) < -1e-12
    return (straddles & straddles.T).any()


@pytest.mark.parametrize("make", [*OUTLINES, datasets.kites, datasets.faces, datasets.vectors])
def test_generator_with_the_same_seed_gives_the_same_data(make):
    assert make(7, seed=1).identical(make(7, seed=1))
    assert not make(7, seed=1).equals(make(7, seed=2))
    assert make(1).sizes["specimen"] == 1


@pytest.mark.parametrize("make", OUTLINES)
def test_generator_gives_simple_outlines_through_their_key_points(make):
    outlines = make(120, seed=3)
    curves = first_curves(outlines)
    assert not any(map(crosses_itself, curves))
    starts = set()
    for curve, keys in zip(curves, outlines["key_points"].values @ [1, 1j], strict=True):
        assert np.isin(keys, curve).all()
        starts.add(np.abs(curve - keys[0]).argmin())
    assert len(starts) > 40
    anticlockwise = [(curve.conj() * np.roll(curve, -1)).imag.sum() > 0 for curve in curves]
    assert 0.3 < np.mean(anticlockwise) < 0.7


@pytest.mark.parametrize("make", WITH_TRUTH)
def test_generator_with_truth_gives_landmarks_that_separate_the_groups(make):
    outlines, truth = make(40, seed=2), make(40, seed=2, truth=True)
    truth = truth.sel(landmark=truth["landmark_part"] == outlines["part"].values[0])
    for curve, points in zip(first_curves(outlines), truth["points"].values @ [1, 1j], strict=True):
        assert set(curve) == set(points)
    scores = engine.fit_pdm(truth, 0.99)["scores"]
    one, other = (group for _, group in scores.groupby("group"))
    assert (abs(one.mean("specimen") - other.mean("specimen")) / scores.std("specimen")).max() > 1


def test_capillaries_have_an_inner_lumen_in_the_papers_proportion():
    assert int((~datasets.capillaries()["present"].sel(part="lumen")).sum()) == 15
    many = datasets.capillaries(300)
    for id_ in many["specimen"][many["present"].sel(part="lumen")]:
        membrane = Path(engine.get_outline(many, id_, "membrane"))
        assert membrane.contains_points(engine.get_outline(many, id_, "lumen")).all()


def test_faces_have_the_papers_counts():
    faces = datasets.faces()
    assert faces["points"].shape == (29, 33, 2)
    assert int(faces["present"].all("landmark").sum()) == 9
    assert set(faces["landmark_part"][~faces["present"].all("specimen")].values) == {"moustache"}


def test_kites_square_size_follows_the_corner():
    kites = datasets.kites()
    r, points = kites["r"].values, kites["points"].values
    np.testing.assert_allclose(points[:, 0, 0], r)
    np.testing.assert_allclose(
        points[:, 6, 0] - points[:, 4, 0], np.where(r < 25, 50 - 2 * r, np.nan)
    )
    assert (kites["present"].values[:, 4] == (r < 25)).all()


def test_vectors_stay_within_their_noise():
    table = datasets.vectors()
    assert table["ideal"].sel(specimen=3).values.tolist() == list(range(3, 33, 3))
    assert 0.45 < abs((table - table["ideal"]) / table["specimen"]).max() <= 0.5


def test_leaves_accept_a_species_count_or_forms():
    assert len(set(datasets.leaves(60, species=20)["group"].values)) == 20
    named = datasets.leaves(3, species=["entire", "5-lobed", "entire"])
    assert named["group"].values.tolist() == ["entire 1", "5-lobed 1", "entire 2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 10**9}, "limit"),
        ({"species": 0}, "no species"),
        ({"species": "oak"}, "lanceolate"),
    ],
)
def test_generator_with_invalid_option_raises(options, message):
    with pytest.raises(engine.InputError, match=message):
        datasets.leaves(**options)


def test_mosquito_wings_carry_genus_and_credit():
    pytest.importorskip("ktch")
    wings = datasets.mosquito_wings()
    assert wings.sizes["specimen"] == 126
    assert int((wings["group"] == "AE").sum()) == 57
    assert "Rohlf" in wings.attrs["credit"]


def test_mosquito_wings_without_ktch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ktch.datasets", None)
    with pytest.raises(ImportError, match="pip install"):
        datasets.mosquito_wings()
