"""Curves that cross themselves or each other."""

import numpy as np

from engine.geometry import find_crossings

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
RING = np.array([0, 1, 2, 3, 0])


def test_a_bow_tie_crosses_itself_and_a_square_does_not():
    shapes = np.stack([SQUARE, SQUARE[[0, 2, 1, 3]]])
    assert find_crossings(shapes, [RING])[:, 0, 0].tolist() == [False, True]


def test_overlapping_rings_cross_but_nested_adjacent_and_absent_rings_do_not():
    others = [SQUARE + 0.5, SQUARE / 2 + 0.25, SQUARE + np.array([1, 0.5]), SQUARE * np.nan]
    shapes = np.stack([np.vstack([SQUARE, other]) for other in others])
    crossings = find_crossings(shapes, [RING, RING + 4])
    assert crossings[0].tolist() == [[False, True], [True, False]]
    assert not crossings[1:].any()


def test_random_walks_agree_with_a_comparison_of_all_segment_pairs():
    walks = np.random.default_rng(0).normal([0.9, 0], 0.6, (200, 30, 2)).cumsum(axis=1)
    vertices = walks @ [1, 1j]
    offsets = vertices[:, None, :] - vertices[:, :-1, None]
    sides = (np.diff(vertices).conj()[..., None] * offsets).imag
    separates = sides[..., :-1] * sides[..., 1:] < -1e-12
    expected = (separates & separates.transpose(0, 2, 1)).any(axis=(1, 2))
    assert 20 < expected.sum() < 180
    np.testing.assert_array_equal(find_crossings(walks, [np.arange(30)])[:, 0, 0], expected)


def test_space_curves_do_not_cross():
    bow_tie = np.column_stack([SQUARE[[0, 2, 1, 3]], np.arange(4)])
    assert not find_crossings(bow_tie[None], [RING]).any()
