import numpy as np
import pytest

import engine
from engine.geometry import find_crossings


def make_rings(inner_radii):
    """Return a circle of radius 1 around a concentric ellipse with each pair of `inner_radii`."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    points = [np.vstack([circle, radii * circle]) for radii in inner_radii]
    return engine.as_landmarks(points, parts=["outer"] * 16 + ["inner"] * 16, kind="closed")


def count_crossings(landmarks):
    paths = [curve.path for curve in engine.get_topology(landmarks).curves]
    return find_crossings(landmarks["points"].values, paths).any(axis=(1, 2)).sum()


@pytest.mark.parametrize("limit", [None, "box"])
@pytest.mark.parametrize(("max_radius", "has_crossings"), [(0.99, False), (1.05, True)])
def test_samples_cross_only_if_a_training_shape_does(max_radius, has_crossings, limit):
    radii = [(radius, 0.5) for radius in (0.6, 0.7, 0.95, 0.97, max_radius)]
    samples = engine.sample_shapes(engine.fit_pdm(make_rings(radii)), 300, limit=limit)
    assert (count_crossings(samples) > 0) == has_crossings
    assert len(np.unique(samples["scores"][:, 0])) > 290


def test_sample_shapes_warns_if_the_limit_allows_only_crossings():
    # The inner ring is wholly inside or wholly outside, but crosses the outer one on average.
    model = engine.fit_pdm(make_rings([(0.9, 0.3), (0.9, 0.3), (2.0, 1.1), (2.0, 1.1)]))
    with pytest.warns(engine.InputWarning, match="3 of 3 samples have curves that cross"):
        engine.sample_shapes(model, 3, limit="box", bound=0.01)
