"""Doubtful matches, flipped specimens and crossing parts, and the edit that switches a match."""

import warnings
from unittest.mock import Mock

import numpy as np
import pytest

import engine
from engine.correspondence import get_match_assessor, match_assessment, reference_matching
from engine.geometry import to_real

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
CIRCLE = to_real(np.exp(1j * ANGLES))
SYMMETRIC_ID = 5


def make_fishes():
    """Return rotated ovals with a dorsal fin. One has a second fin, half a turn from the first."""
    rng = np.random.default_rng(0)
    outlines = []
    for index in range(16):
        fin = 0.25 * np.exp(-(((ANGLES - rng.normal(1.0, 0.05)) / 0.15) ** 2))
        ripple = sum(0.01 * np.cos(order * ANGLES + rng.uniform(0, 7)) for order in range(3, 8))
        relief = 2 * fin + ripple
        if index == SYMMETRIC_ID:
            relief = np.tile(relief[: len(ANGLES) // 2], 2)
        oval = np.cos(ANGLES) + 1j * rng.uniform(0.3, 0.5) * np.sin(ANGLES)
        outlines.append(to_real(oval * (1 + relief) * np.exp(1j * rng.uniform(0, 7))))
    return outlines


@pytest.fixture(scope="module")
def fishes():
    return engine.build(make_fishes())


def get_points(study):
    return study["landmarks"]["points"].values


def get_reasons(study):
    return engine.summary(study)["doubtful"]


def test_specimen_with_two_equal_matches_is_doubtful_until_it_is_pinned(fishes):
    reasons = get_reasons(fishes)
    assert [key for key in reasons if "ambiguous match (it fits" in reasons[key]] == [SYMMETRIC_ID]
    pinned = engine.pin(fishes, SYMMETRIC_ID, 0, get_points(fishes)[SYMMETRIC_ID, 0])
    assert "(it fits" not in get_reasons(pinned).get(SYMMETRIC_ID, "")


def test_switch_match_moves_one_specimen_half_a_turn_and_back(fishes):
    switched = engine.switch_match(fishes, SYMMETRIC_ID)
    is_moved = (get_points(switched) != get_points(fishes)).any(axis=(1, 2))
    assert np.flatnonzero(is_moved).tolist() == [SYMMETRIC_ID]
    original = get_points(fishes)[SYMMETRIC_ID]
    np.testing.assert_allclose(get_points(switched)[SYMMETRIC_ID], -original, atol=0.25)
    np.testing.assert_allclose(
        get_points(engine.rebuild(switched))[SYMMETRIC_ID], -original, atol=0.25
    )
    restored = engine.switch_match(switched, SYMMETRIC_ID)
    np.testing.assert_allclose(get_points(restored)[SYMMETRIC_ID], original, atol=0.25)


def test_switch_match_rejects_excluded_unobserved_and_multipart_specimens(fishes):
    with pytest.raises(engine.InputError, match="is excluded"):
        engine.switch_match(engine.set_excluded(fishes, 1), 1)
    with pytest.raises(engine.InputError, match="partly unobserved"):
        engine.switch_match(engine.set_unobserved(fishes, 1, 3, 9), 1)
    with pytest.raises(engine.InputError, match="single closed outlines"):
        engine.switch_match(engine.build(engine.datasets.capillaries(6), 40), "capillary_01")


def test_assessor_is_cached_and_screens_only_a_changed_shape(fishes, monkeypatch):
    rng = np.random.default_rng(0)
    population = np.tile(get_points(fishes), (8, 1, 1))
    population += rng.normal(0, 1e-3, population.shape)
    assessor = get_match_assessor(population)
    expected = np.array(assessor.assess_matches(population))
    assert get_match_assessor(population[::-1]) is assessor
    screen = Mock(wraps=match_assessment._compute_rigid_ratios)
    monkeypatch.setattr(match_assessment, "_compute_rigid_ratios", screen)
    population[0] = np.roll(population[0], 64, axis=0)
    actual = np.array(assessor.assess_matches(population))
    assert [len(call.args[0]) for call in screen.call_args_list] == [1]
    assert expected[0, 0] < 1 < actual[0, 0]
    np.testing.assert_array_equal(actual[:, 1:], expected[:, 1:])


def test_round_outlines_get_one_warning_and_no_ambiguous_flags():
    rng = np.random.default_rng(0)
    orders = np.arange(2, 9)[:, None]
    ripples = 0.03 * np.cos(orders * ANGLES + rng.uniform(0, 7, (40, len(orders), 1))).sum(axis=1)
    with pytest.warns(engine.InputWarning, match="of the 40 outlines fit about as well"):
        study = engine.build(list(CIRCLE * (1 + ripples[..., None])), 48)
    assert len(get_reasons(study)) <= 1


def test_flipped_specimen_is_doubtful_and_switch_match_reflects_it(fishes):
    flipped = engine.set_mirrored(fishes, 2)
    assert "possibly flipped" in get_reasons(flipped)[2]
    restored = engine.switch_match(flipped, 2)
    assert not restored["landmarks"]["mirrored"].any()
    assert 2 not in get_reasons(restored)


def test_place_warns_about_a_mirror_image_that_is_not_reflected(fishes, monkeypatch):
    # A weakly chiral population, such as hearts, fails the test that reflects specimens.
    monkeypatch.setattr(
        reference_matching, "find_mirrored_against", lambda curves, _: np.zeros(len(curves), bool)
    )
    outline = 2 * make_fishes()[0]
    with pytest.warns(engine.InputWarning, match="1 of the 2 new specimens. '1': possibly flip"):
        placed = engine.place(fishes, [outline, outline * [-1, 1]])
    ranking = engine.suspects(fishes, placed)
    assert "possibly flipped" in ranking["reason"].sel(specimen=1).item()
    with warnings.catch_warnings(record=True, action="always") as records:
        engine.place(fishes, [outline * [-1, 1]], mirror=False)
    assert not any("flipped" in str(record.message) for record in records)


@pytest.mark.parametrize(
    ("offsets", "expected_ids"),
    [([0.8], [0]), ([0.51], []), ([0.8] * 8, [])],
    ids=["rare", "shared border", "frequent"],
)
def test_suspects_flags_parts_that_rarely_cross(offsets, expected_ids):
    ring = CIRCLE[::5]
    offsets = np.pad(offsets, (0, 20 - len(offsets)))
    points = np.array([np.vstack([ring, ring / 2 + [offset, 0]]) for offset in offsets])
    landmarks = engine.as_landmarks(points, parts=["outer"] * 40 + ["inner"] * 40, kind="closed")
    ranking = engine.suspects(landmarks)
    is_crossing = ranking["reason"].str.contains("outer crosses inner") & ranking["doubtful"]
    assert ranking["specimen"].values[is_crossing.values].tolist() == expected_ids
