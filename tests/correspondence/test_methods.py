"""Every method, matcher and refinement through `build`: the invariants, parts, and errors."""

import subprocess
import sys

import numpy as np
import pytest

import engine
from engine.correspondence.warps import MIN_STEP
from tests.support.invariants import to_xy

CURVE_MATCHERS = ["curvature", "shapiro-brady", "sclaroff-pentland"]
ANGLE = 2 * np.pi * np.arange(200) / 200


def build_unmirrored(outlines, n_landmarks=48, **options):
    return engine.build(outlines, n_landmarks, mirror=False, **options)


def get_points(study):
    return study["landmarks"]["points"].values @ [1, 1j]


def make_hands(count, seed=0):
    outlines = engine.datasets.hands(count, seed=seed, turn=180)
    return [engine.get_outline(outlines, index) for index in range(count)]


def match_by_radius(a, b):
    """Match the points that are farthest from the centres, and space the rest evenly."""
    first, second = (np.linalg.norm(c - c.mean(axis=0), axis=1) for c in (a, b))
    costs = [np.abs(first - np.roll(second, -start)).mean() for start in range(len(b))]
    return (np.argmin(costs) + np.arange(len(a))) / len(b) % 1, min(costs)


def assert_in_order(landmarks, closed=True):
    position = landmarks["position"].dropna("specimen").values
    steps = np.diff(position, append=position[:, :1]) if closed else np.diff(position)
    steps = (steps + 0.5) % 1 - 0.5
    steps *= np.sign(steps.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(steps.sum(axis=1), 1, atol=1e-6)
    assert steps.min() * steps.shape[1] > 0.9 * MIN_STEP


@pytest.mark.parametrize("refinement", ["auto", "simplex", "none"])
@pytest.mark.parametrize("matcher", ["auto", *CURVE_MATCHERS, match_by_radius])
@pytest.mark.parametrize("method", ["auto", "hill-taylor", "equal-spacing"])
def test_build_with_any_stages_gives_ordered_landmarks_on_outline(method, matcher, refinement):
    outlines = make_hands(4)
    study = build_unmirrored(outlines, method=method, matcher=matcher, refinement=refinement)
    assert_in_order(study["landmarks"])
    for outline, points in zip(outlines, get_points(study), strict=True):
        polygon = np.r_[outline, outline[:1]] @ [1, 1j]
        offsets = points[:, None] - polygon[:-1]
        edges = np.diff(polygon)
        assert np.abs(offsets - (offsets / edges).real.clip(0, 1) * edges).min(axis=1).max() < 1e-8
    assert study["model"]["total_variance"] < 0.06


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("matcher", CURVE_MATCHERS)
def test_build_is_invariant_to_pose_start_direction_and_order(matcher, seed):
    rng = np.random.default_rng(seed)
    outlines = make_hands(7, seed)
    order = rng.permutation(7)
    factor, shift = rng.normal(0, 3, (2, 7, 2)) @ [1, 1j]
    transformed = [
        to_xy(np.roll(outlines[index] @ [1, 1j], rng.integers(99))[:: rng.choice([1, -1])] * a + b)
        for index, a, b in zip(order, factor, shift, strict=True)
    ]
    options = {"method": "hill-taylor", "matcher": matcher}
    first, repeated, second = (
        get_points(build_unmirrored(s, **options)) for s in (outlines, outlines, transformed)
    )
    np.testing.assert_array_equal(first, repeated)
    restored = (second - shift[:, None]) / factor[:, None]
    np.testing.assert_allclose(restored, first[order], atol=1e-6 * first[0].std())


@pytest.mark.parametrize("matcher", CURVE_MATCHERS)
@pytest.mark.parametrize(
    "shape",
    [np.exp(1j * ANGLE), np.array([0, 1, 1 + 1j, 1j]), np.array([0, 1 - 1j, 3, 1 + 1j])],
    ids=["circle", "square", "kite"],
)
def test_build_on_copies_of_one_shape_has_no_variance(matcher, shape):
    copies = [to_xy(np.roll(shape, k) * (1 + k) * np.exp(1j * k) + k) for k in range(5)]
    study = build_unmirrored(copies, method="hill-taylor", matcher=matcher)
    assert study["model"]["total_variance"] < 1e-6
    assert_in_order(study["landmarks"])


def make_cells(count):
    """A lopsided wall, a round lumen, a seam drawn either way, and two spots; some are missing."""
    rng = np.random.default_rng(0)
    shapes = []
    for index in range(count):
        a, b, c = rng.normal(0, 0.02, 3)
        radius = 1 + (0.25 + a) * np.cos(2 * ANGLE) + (0.15 + b) * np.sin(3 * ANGLE + 1)
        x = np.linspace(-0.5, 0.5, 30)[:: rng.choice([1, -1])]
        parts = {
            "wall": radius * np.exp(1j * ANGLE),
            "lumen": (0.3 + c) * np.exp(1j * (ANGLE + rng.uniform(0, 7))),
            "seam": x + 1j * (0.5 + (0.3 + c) * x**2),
            "spots": np.array([0.6 + a, -0.6 - 0.2j]),
        }
        pose = rng.uniform(1, 2) * np.exp(7j * rng.random())
        absent_part = {1: "lumen", 2: "seam", 3: "spots", 4: "wall"}.get(index)
        shapes.append(
            {k: None if k == absent_part else to_xy(v * pose + index) for k, v in parts.items()}
        )
    return engine.as_outlines(shapes, kind={"seam": "open", "spots": "points"})


@pytest.mark.parametrize("matcher", ["auto", *CURVE_MATCHERS])
def test_build_with_absent_parts_shares_one_pose(matcher):
    study = build_unmirrored(make_cells(8), 96, method="hill-taylor", matcher=matcher)
    landmarks = study["landmarks"].to_dataset()
    aligned = study["model"]["aligned"]
    assert (~landmarks["present"]).any("landmark").values.tolist() == [0, 1, 1, 1, 1, 0, 0, 0]
    for part, closed in (("wall", True), ("lumen", True), ("seam", False)):
        assert_in_order(landmarks.isel(landmark=landmarks["landmark_part"] == part), closed)
    # A lumen that started anywhere, or a seam taken backwards, would scatter far more widely.
    scatter = aligned.where(landmarks["present"]).std("specimen").max()
    assert scatter < 0.1 * aligned.std()


def test_build_connects_specimens_without_shared_part_through_others():
    outlines = make_cells(8).isel(specimen=[0, 5, 6, 7], part=[0, 2])
    outlines["n_points"][0, 0] = outlines["n_points"][1, 1] = 0
    outlines["present"] = outlines["n_points"] > 0
    assert np.isinf(engine.match_costs(outlines, "curvature")[0, 1])
    assert np.isfinite(build_unmirrored(outlines, method="hill-taylor")["tree"]["cost"][4:]).all()


def test_build_with_partial_outline_leaves_missing_arc_unobserved():
    outlines = engine.datasets.hands(6)
    whole = [engine.get_outline(outlines, index) for index in range(6)]
    partial_outlines = engine.as_outlines(
        [whole[0][: -len(whole[0]) // 8], *whole[1:]], partial=np.eye(6)[0]
    )
    study = build_unmirrored(partial_outlines, method="hill-taylor")
    missing = np.isnan(get_points(study)).sum(axis=1)
    assert 2 <= missing[0] <= 12
    assert not missing[1:].any()
    assert study["model"]["total_variance"] < 0.04
    with pytest.raises(engine.InputError, match="cannot match a partial curve"):
        build_unmirrored(partial_outlines, matcher="shapiro-brady")


def test_build_on_landmarks_keeps_points():
    faces = engine.datasets.faces(8)
    study = engine.build(faces, method="hill-taylor")
    np.testing.assert_array_equal(study["landmarks"]["points"], faces["points"])


def test_rebuild_with_simplex_keeps_pin():
    study = build_unmirrored(make_hands(6), method="hill-taylor")
    target = study["landmarks"]["points"].values[2, 11]
    repeated = engine.rebuild(engine.pin(study, 2, 10, target))["landmarks"]
    np.testing.assert_allclose(
        repeated["points"].values[repeated["pinned"].values], [target], atol=1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hill"}, "method='hill' is not known.*'hill-taylor'"),
        ({"matcher": "modal"}, "matcher='modal' is not known.*'shapiro-brady'.*function"),
        ({"matcher": ["auto"]}, "is not known"),
        ({"refinement": False}, "refinement=False is not known.*'none'"),
        ({"matcher": lambda a, b: None}, "returned a NoneType"),
        ({"matcher": lambda a, b: (a[:, 0] * 1j, 0)}, "not real positions"),
        ({"matcher": lambda a, b: (a, 0)}, r"array shape \(128, 2\)"),
        ({"matcher": lambda a, b: (np.arange(128) / 128, np.nan)}, "NaN"),
        ({"matcher": lambda a, b: (np.arange(128), 0)}, r"divide them by len\(b\)"),
        ({"matcher": lambda a, b: (np.arange(128)[::-1] / 128, 0)}, "127 times"),
        ({"matcher": lambda a, b: (np.zeros(128), 0)}, "0 times"),
    ],
)
def test_build_with_invalid_stage_raises(options, message):
    with pytest.raises(engine.InputError, match=message):
        build_unmirrored(make_hands(3), **options)


def test_build_with_matcher_function_passes_uniform_anticlockwise_outlines():
    arguments = []
    build_unmirrored(
        make_hands(3), matcher=lambda a, b: arguments.extend([a, b]) or match_by_radius(a, b)
    )
    for polygon in np.array(arguments) @ [1, 1j]:
        steps = np.abs(np.roll(polygon, -1) - polygon)
        assert np.vdot(polygon, np.roll(polygon, -1)).imag > 0
        assert np.median(steps) > 0.95 * steps.max()
    with pytest.raises(engine.InputError, match="one whole, closed outline"):
        build_unmirrored(make_cells(6), matcher=match_by_radius)


def test_build_loads_dtw_and_simplex_kernels_only_for_hill_taylor():
    code = """
import sys, engine
for method in ("auto", "hill-taylor"):
    engine.build(engine.datasets.hands(4), 16, method)
    print([name for name in ("matching.dtw_kernels", "refinement.simplex_kernels")
           if f"engine.correspondence.{name}" in sys.modules])
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=300)
    loaded = [line for line in output.splitlines() if line.startswith("[")]
    assert loaded == ["[]", "['matching.dtw_kernels', 'refinement.simplex_kernels']"]


@pytest.mark.parametrize("matcher", CURVE_MATCHERS)
def test_build_with_cusps_is_invariant_to_rotation(matcher):
    shapes = [
        np.array([0, 20, 20 + 5j, 28 + k + 5j, 20 + 5j, 20 + (12 + k) * 1j, 3 * k + 15j, 7j])
        for k in range(5)
    ]
    rotations = np.exp(1j * np.arange(1, 6))[:, None]
    first, second = (
        get_points(build_unmirrored(list(to_xy(shapes * t)), method="hill-taylor", matcher=matcher))
        for t in (rotations**0, rotations)
    )
    np.testing.assert_allclose(second / rotations, first, atol=1e-5)
