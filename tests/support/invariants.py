"""What must hold of every study, checked without the engine's own geometry."""

import numpy as np

import engine

METHODS = ["auto", "equal-spacing", "hill-taylor"]


def to_complex(xy):
    xy = np.asarray(xy, dtype=float)
    return xy[..., 0] + 1j * xy[..., 1]


def to_xy(points):
    return np.stack([np.real(points), np.imag(points)], axis=-1)


def get_ids(study):
    return study["refined"]["specimen"].values.tolist()


def get_points(study, specimen):
    """Return the landmarks of one specimen, excluded or not, as complex numbers."""
    group = "landmarks" if specimen in study["landmarks"].indexes["specimen"] else "excluded"
    return to_complex(study[group]["points"].sel(specimen=specimen))


def interpolate_curve(curve, closed, positions):
    """Return the points of a polyline at these fractions of its length."""
    curve = np.r_[curve, curve[:1]] if closed else curve
    arc = np.r_[0, np.abs(np.diff(curve)).cumsum()]
    return np.interp(np.asarray(positions) % 1 if closed else positions, arc / arc[-1], curve)


def get_curves(outlines):
    return [
        to_complex(engine.get_outline(outlines, label)) for label in outlines["specimen"].values
    ]


def compute_steps(position, closed):
    """Return the unsigned steps between landmarks, as multiples of the uniform step."""
    if not closed:
        increments = np.diff(position)
        return increments * np.sign(increments.sum()) * len(increments)
    forward = np.diff(position, append=position[0]) % 1
    increments = forward if forward.sum() < len(position) / 2 else -forward % 1
    assert abs(increments.sum() - 1) < 1e-9, "the landmarks do not go once round"
    return increments * len(increments)


def check_landmarks(landmarks, outlines, min_step=0.1):
    """Check that landmarks lie on the input polyline, in order, with at least `min_step`."""
    parts = landmarks["landmark_part"].values
    points = to_complex(landmarks["points"])
    position = landmarks["position"].values
    assert np.isnan(points[~landmarks["present"].values]).all()
    for part, kind in zip(outlines["part"].values, outlines["kind"].values, strict=True):
        for index, label in enumerate(landmarks["specimen"].values):
            curve = to_complex(engine.get_outline(outlines, label, part))
            part_points = points[index, parts == part]
            positions = position[index, parts == part]
            observed = ~np.isnan(part_points)
            if kind == "points" or not observed.any():
                continue
            tolerance = 1e-8 * curve.std() + 1e-14 * np.abs(curve).max()
            expected = interpolate_curve(curve, kind == "closed", positions)
            assert np.abs(expected - part_points)[observed].max() <= tolerance
            part_min_step = min_step if observed.all() else 0
            assert compute_steps(positions, kind == "closed").min() > part_min_step, (label, part)


def check_study(study, min_step=0.1):
    """Check the landmarks, and that the groups are consistent with each other."""
    landmarks = study["landmarks"]
    model = study["model"]
    ids = get_ids(study)
    kept, excluded = (study[key]["specimen"].values.tolist() for key in ("landmarks", "excluded"))
    assert sorted(kept + excluded) == sorted(ids)
    assert model["specimen"].values.tolist() == kept
    assert model["landmark"].values.tolist() == landmarks["landmark"].values.tolist()
    assert np.isfinite(model["scores"]).all() and np.isfinite(model["mean_shape"]).all()
    assert ("structure_modes" in model) == (not landmarks["present"].all())
    assert study["tree"].sizes["node"] == 2 * study["approximate"].sizes["specimen"] - 1
    assert not study.dims
    if "outlines" in study:
        outlines = study["outlines"].to_dataset()
        assert outlines["specimen"].values.tolist() == ids
        for group in ("landmarks", "excluded"):
            check_landmarks(study[group].to_dataset(), outlines, min_step)


def assert_studies_identical(first, second):
    """Assert that two studies are identical, including their dtypes."""
    assert first.attrs == second.attrs
    assert set(first.children) == set(second.children)
    for label, group in first.children.items():
        assert group.to_dataset().identical(second[label].to_dataset()), label
        for key, variable in group.variables.items():
            assert variable.dtype.kind == second[label].variables[key].dtype.kind, (label, key)
