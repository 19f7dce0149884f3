"""Key points on some specimens, as training data for the others."""

import numpy as np
import pytest

import engine
from engine.correspondence.refinement import pin_regression

PINNED_COUNT = 10


@pytest.mark.parametrize("kind", ["closed", "open"])
def test_build_with_key_points_predicts_shape_dependent_position(kind, monkeypatch):
    # The key point is on a straight edge, at a position that the height of the apex determines.
    heights = np.random.default_rng(0).uniform(0.8, 1.2, 24)
    fractions = np.arange(30)[:, None] / 30
    shapes = []
    for height in heights:
        vertices = np.array([[0, 0], [3, 0], [2.2, height], [0.1, 0.3]])
        edges = vertices[:-1, None] + fractions * np.diff(vertices, axis=0)[:, None]
        shapes.append(edges.reshape(-1, 2))
    outlines = engine.as_outlines(shapes, kind=kind)
    expected = np.c_[0.5 + heights, np.zeros_like(heights)]
    key_points = {index: expected[[index]] for index in range(PINNED_COUNT)}

    def compute_unpinned_error():
        points = engine.build(outlines, key_points=key_points)["landmarks"]["points"].values
        errors = np.linalg.norm(points - expected[:, None], axis=-1)
        errors = errors[:, errors[0].argmin()]
        assert errors[:PINNED_COUNT].max() < 1e-6
        return errors[PINNED_COUNT:].mean()

    error = compute_unpinned_error()
    monkeypatch.setattr(pin_regression, "MIN_PIN_COUNT", PINNED_COUNT + 1)
    assert error < 0.5 * compute_unpinned_error()


def make_kernel(rng):
    values = rng.normal(size=(40, 3))
    return np.exp(-0.1 * ((values[:, None] - values[:PINNED_COUNT]) ** 2).sum(axis=-1))


def test_regress_offsets_with_pure_noise_predicts_little_variation():
    rng = np.random.default_rng(0)
    training = np.arange(PINNED_COUNT)
    predictions = [
        pin_regression.regress_offsets([make_kernel(rng)], training, rng.normal(size=PINNED_COUNT))
        for _ in range(30)
    ]
    assert np.var(predictions, axis=1).mean() < 0.1


def test_regress_offsets_limits_influence_of_one_outlier():
    rng = np.random.default_rng(1)
    offsets = np.append(rng.normal(size=PINNED_COUNT - 1), 1000)
    predicted = pin_regression.regress_offsets([make_kernel(rng)], np.arange(PINNED_COUNT), offsets)
    assert np.abs(predicted).max() < 3
