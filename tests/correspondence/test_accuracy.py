"""The default method against correspondences that are known."""

import numpy as np
import pytest

import engine
from engine.geometry.polyline import Polyline


def get_curves(outlines, part=None):
    return [
        engine.get_outline(outlines, specimen_id, part)
        for specimen_id in outlines["specimen"].values
    ]


def compute_key_point_errors(outlines, landmarks):
    """Return each specimen's mean key-point error, in percent of the landmarks."""
    count = landmarks.sizes["landmark"]
    parameters = []
    for points, keys in zip(landmarks["points"].values, outlines["key_points"].values, strict=True):
        polyline = Polyline(points, closed=True)
        positions = polyline.find_nearest_positions(keys)
        parameters.append(
            np.interp(positions, polyline.arc_positions, np.arange(count + 1) / count)
        )
    phases = np.exp(2j * np.pi * np.array(parameters))
    return 100 * np.abs(np.angle(phases / phases.mean(axis=0))).mean(axis=1) / (2 * np.pi)


@pytest.mark.parametrize("make_outlines", [engine.datasets.hands, engine.datasets.ventricles])
def test_build_finds_key_points_better_than_equal_spacing(make_outlines):
    outlines = make_outlines(24, seed=5, turn=180)
    auto = compute_key_point_errors(outlines, engine.build(outlines)["landmarks"])
    spaced = compute_key_point_errors(
        outlines, engine.build(outlines, method="equal-spacing")["landmarks"]
    )
    assert auto.mean() < min(0.25, 0.5 * spaced.mean())


def test_build_on_mixed_leaf_species_matches_bases():
    outlines = engine.datasets.leaves(
        48, seed=3, species=["heart-shaped", "3-lobed", "5-lobed", "7-lobed"]
    )
    study = engine.build(outlines)
    assert compute_key_point_errors(outlines, study["landmarks"]).max() < 2
    assert not study["landmarks"]["mirrored"].any()


def test_build_with_left_hands_reflects_and_names_them():
    hands = engine.datasets.hands(14, seed=2, turn=180)
    left_indices = [1, 4, 5, 12]
    shapes = [
        xy * [-1, 1] if index in left_indices else xy for index, xy in enumerate(get_curves(hands))
    ]
    with pytest.warns(engine.InputWarning, match="'1', '4', '5', '12'"):
        mixed = engine.build(engine.as_outlines(shapes))["landmarks"]
    plain = engine.build(hands)["landmarks"]["points"].values
    assert np.flatnonzero(mixed["mirrored"]).tolist() == left_indices
    assert mixed["points"].values[left_indices] * [-1, 1] == pytest.approx(
        plain[left_indices], abs=1e-4
    )


def test_build_on_near_circles_keeps_common_orientation():
    rng = np.random.default_rng(0)
    angle = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    shapes = []
    for _ in range(30):
        radius = 1 + 0.03 * np.cos(2 * angle) + 0.03 * np.cos(3 * angle + rng.uniform(0, 7))
        shapes.append(np.roll(radius * [np.cos(angle), np.sin(angle)], rng.integers(90), axis=1).T)
    model = engine.build(engine.as_outlines(shapes))["model"]
    assert np.abs(np.degrees(model["rotation"])).max() < 12


def test_build_with_circular_part_takes_its_start_from_other_part():
    rng = np.random.default_rng(1)
    walls = get_curves(engine.datasets.hands(12, seed=1, turn=180))
    shapes = []
    for wall in walls:
        angle = np.linspace(0, 2 * np.pi, 60, endpoint=False) + rng.uniform(0, 7)
        circle = 0.2 * wall.std(axis=0).mean() * np.c_[np.cos(angle), np.sin(angle)]
        shapes.append({"wall": wall, "lumen": wall.mean(axis=0) + circle})
    model = engine.build(engine.as_outlines(shapes), {"wall": 64, "lumen": 16})["model"]
    lumen = model["aligned"].values[:, 64:] @ [1, 1j]
    start = lumen[:, 0] - lumen.mean(axis=1)
    assert np.degrees(np.abs(np.angle(start / start.mean()))).max() < 6


def test_build_on_open_curves_is_invariant_to_direction():
    rng = np.random.default_rng(2)
    x = np.linspace(0, 1, 200)
    peaks = rng.uniform(0.22, 0.36, 12)
    shapes = [np.c_[x, 0.3 * np.exp(-np.abs(x - peak) * 18)] for peak in peaks]
    shapes = [xy[::-1] if index % 2 else xy for index, xy in enumerate(shapes)]
    points = engine.build(engine.as_outlines(shapes, kind="open"), 41)["landmarks"]["points"].values
    assert np.ptp(points[:, 0, 0]) == 0
    assert np.ptp(points[..., 1].argmax(axis=1)) <= 1


def test_place_on_partial_outline_matches_observed_arc():
    hands = engine.datasets.hands(24, seed=4, turn=180)
    study = engine.build(hands.isel(specimen=slice(16)))
    whole = get_curves(hands)[16:]
    fragments = [
        np.roll(xy, 53 * index, axis=0)[: 3 * len(xy) // 4] for index, xy in enumerate(whole)
    ]
    expected = engine.place(study, engine.as_outlines(whole))["points"].values
    placed = engine.place(study, engine.as_outlines(fragments, partial=True))
    missing = np.isnan(placed["points"].values[..., 0]).mean(axis=1)
    assert placed["present"].all()
    assert ((missing > 0.12) & (missing < 0.4)).all()
    errors = np.nanmedian(np.linalg.norm(placed["points"].values - expected, axis=2), axis=1)
    assert (errors < 0.02 * expected.std(axis=1).mean(axis=1)).all()


def test_build_is_invariant_to_thread_count(monkeypatch):
    outlines = engine.datasets.ventricles(150, seed=1)
    results = []
    for count in (1, 3):
        monkeypatch.setattr("engine.core.parallel.get_thread_count", lambda count=count: count)
        results.append(engine.build(outlines, 32)["landmarks"]["points"].values)
    assert np.array_equal(*results)
