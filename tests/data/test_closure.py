"""Curves that are given without a `kind`."""

import numpy as np
import pytest

import engine

pytestmark = pytest.mark.filterwarnings("error")


def make_arc(degrees, height=1.0, point_count=60):
    angles = np.radians(np.linspace(0, degrees, point_count))
    return np.column_stack([2 * np.cos(angles), height * np.sin(angles)])


@pytest.mark.parametrize("degrees", [60, 180, 290])
def test_build_with_plain_arcs_keeps_them_open(degrees):
    arcs = [make_arc(degrees, 1 + index / 10) for index in range(6)]
    with pytest.warns(engine.InputWarning, match="open curve"):
        study = engine.build(arcs, 20, mirror=False)
    assert study["outlines"]["kind"].values.tolist() == ["open"]
    points = study["landmarks"]["points"].values[0]
    np.testing.assert_allclose(np.hypot(points[:, 0] / 2, points[:, 1]), 1, atol=2e-3)


def test_as_outlines_infers_each_part_without_a_kind():
    specimen = {"ring": make_arc(354), "arc": make_arc(120), "dome": make_arc(180)}
    with pytest.warns(engine.InputWarning, match="Part 'arc'"):
        outlines = engine.as_outlines([specimen] * 3, kind={"dome": "closed"})
    assert outlines["kind"].values.tolist() == ["closed", "open", "closed"]


@pytest.mark.parametrize("polygon", [[[0, 0], [0, 1], [9, 1], [9, 0]], [[0, 0], [1, 1], [2, 0]]])
def test_as_outlines_with_sparse_polygon_is_closed(polygon):
    assert engine.as_outlines([polygon])["kind"] == "closed"


def test_as_outlines_with_one_arc_among_rings_names_it_unless_partial():
    shapes = [make_arc(360), make_arc(200), make_arc(360)]
    with pytest.warns(engine.InputWarning, match="far apart on specimen 'b'"):
        assert engine.as_outlines(shapes, ids=list("abc"))["kind"] == "closed"
    assert engine.as_outlines(shapes[1:2], partial=True)["kind"] == "closed"
