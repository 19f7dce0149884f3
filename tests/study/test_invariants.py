from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from tests.support.invariants import (
    METHODS,
    assert_studies_identical,
    check_study,
    to_complex,
    to_xy,
)
from tests.support.studies import KINDS, make_blobs, make_multipart_outlines, make_multipart_shapes

pytestmark = pytest.mark.parametrize("method", METHODS)
FEW_EXAMPLES = settings(max_examples=4)
SEEDS = st.integers(0, 10**6)
LANDMARK_COUNT = 24


def build_points(shapes, method, **options):
    """Build and check a study, and return its complex points (specimen, landmark)."""
    study = engine.build(shapes, LANDMARK_COUNT, method, **options)
    check_study(study)
    return to_complex(study["landmarks"]["points"])


@cache
def build_reference_points(method):
    return build_points(make_blobs(5), method)


@FEW_EXAMPLES
@given(seed=SEEDS)
def test_build_is_invariant_to_pose_start_direction_and_order(method, seed):
    rng = np.random.default_rng(seed)
    factor = 10 ** rng.uniform(-9, 9, 5) * np.exp(2j * np.pi * rng.random(5))
    shift = np.abs(factor) * to_complex(rng.normal(0, 100, (5, 2)))
    moved = [
        to_xy(np.roll(to_complex(xy), rng.integers(90))[:: rng.choice([1, -1])] * a + b)
        for xy, a, b in zip(make_blobs(5), factor, shift, strict=True)
    ]
    order = rng.permutation(5)
    points = build_points([moved[index] for index in order], method)[np.argsort(order)]
    assert (
        np.abs((points - shift[:, None]) / factor[:, None] - build_reference_points(method)).max()
        < 1e-4
    )


@pytest.mark.parametrize(("size", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7), (1e-9, -1e-3)])
def test_build_is_invariant_to_units_and_origin(method, size, offset):
    points = build_points([xy * size + offset for xy in make_blobs(5)], method)
    assert np.abs((points - offset * (1 + 1j)) / size - build_reference_points(method)).max() < 1e-4


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8, np.int64])
def test_build_is_invariant_to_dtype(method, dtype):
    shapes = [(xy * 60 + 128).astype(dtype) for xy in make_blobs(5)]
    as_floats = [xy.astype(float) for xy in shapes]
    np.testing.assert_array_equal(build_points(shapes, method), build_points(as_floats, method))


def test_build_with_several_parts_is_invariant_to_pose_start_and_direction(method):
    rng = np.random.default_rng(1)
    shapes = make_multipart_shapes(6)
    factor = rng.uniform(0.1, 10, 6) * np.exp(2j * np.pi * rng.random(6))

    def transform_part(xy, kind, shape_factor):
        points = np.roll(to_complex(xy), rng.integers(30) * (kind == "closed"))
        return to_xy(
            shape_factor * (points if kind == "points" else points[:: rng.choice([1, -1])])
        )

    transformed = [
        {
            part: transform_part(xy, KINDS[part], shape_factor)
            for part, xy in shape.items()
            if xy is not None
        }
        for shape, shape_factor in zip(shapes, factor, strict=True)
    ]
    transformed = [{part: shape.get(part) for part in KINDS} for shape in transformed]
    first = build_points(engine.as_outlines(shapes, kind=KINDS), method)
    second = build_points(engine.as_outlines(transformed[::-1], kind=KINDS), method)[::-1]
    np.testing.assert_allclose(second / factor[:, None], first, atol=1e-4)


def test_build_is_deterministic_and_keeps_input_unchanged(method):
    outlines = make_multipart_outlines(5)
    before = outlines.copy(deep=True)
    study = engine.build(outlines, 30, method)
    assert outlines.identical(before)
    outlines["points"].values[:] = 0
    assert_studies_identical(study, engine.build(before, 30, method))


def test_build_with_mirror_images_warns_and_keeps_coordinates(method):
    hands = engine.datasets.hands(7)
    shapes = [
        engine.get_outline(hands, index) * [-1 if index in (1, 4) else 1, 1] for index in range(7)
    ]
    with pytest.warns(engine.InputWarning, match="Reflected.*'1', '4'"):
        study = engine.build(shapes, LANDMARK_COUNT, method)
    check_study(study)
    assert engine.summary(study)["mirrored"] == [1, 4]
    np.testing.assert_array_equal(engine.get_outline(study, 4), shapes[4])
    expected = engine.build(hands, LANDMARK_COUNT, method)["model"]["total_variance"]
    assert float(study["model"]["total_variance"]) == pytest.approx(float(expected), rel=0.25)


def test_build_orients_mean_as_inputs(method):
    rotations = np.exp(1j * (2 + np.array([-0.4, -0.2, 0, 0.2, 0.4])))
    shapes = [
        to_xy(to_complex(xy) * rotation)
        for xy, rotation in zip(make_blobs(5), rotations, strict=True)
    ]
    study = engine.build(shapes, LANDMARK_COUNT, method)
    middle = to_complex(study["landmarks"]["points"])[2]
    assert abs(np.angle(np.vdot(to_complex(study["model"]["mean_shape"]), middle))) < 0.1


def test_build_gives_mode_signs_that_survive_edits(method):
    study = engine.build(make_blobs(6), LANDMARK_COUNT, method, variance=1.0)
    scores = study["model"]["scores"].values
    assert ((scores**3).sum(axis=0) > 0).all()
    for index in range(6):
        new_scores = engine.set_excluded(study, index)["model"]["scores"].values
        assert ((np.delete(scores, index, 0)[:, :4] * new_scores).sum(axis=0) >= 0).all()


@pytest.mark.parametrize(
    "data", [lambda: make_blobs(6), lambda: make_multipart_outlines(6)], ids=["pdm", "spdm"]
)
@pytest.mark.parametrize("scale", [True, False])
def test_project_of_training_shapes_returns_their_scores_and_points(method, data, scale):
    study = engine.build(data(), LANDMARK_COUNT, method, variance=1.0, scale=scale, mirror=[1])
    fit = engine.project(study["model"], study["landmarks"])
    np.testing.assert_allclose(fit["scores"], study["model"]["scores"], atol=1e-7)
    np.testing.assert_allclose(fit["points"], study["landmarks"]["points"], atol=1e-6)
    fit_model = engine.fit_spdm if engine.is_structured(study) else engine.fit_pdm
    refitted = fit_model(study["landmarks"], 1.0, scale=scale)
    np.testing.assert_allclose(refitted["scores"], study["model"]["scores"], atol=1e-9)


def test_build_on_selection_equals_build_on_those_outlines(method):
    indices = [6, 0, 3, 2]
    shapes = make_multipart_shapes(7)
    selected = engine.as_outlines(shapes, kind=KINDS).isel(specimen=indices)
    alone = engine.as_outlines([shapes[index] for index in indices], indices, kind=KINDS)
    assert_studies_identical(engine.build(selected, 30, method), engine.build(alone, 30, method))
