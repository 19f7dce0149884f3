"""Small images and shapes whose outlines are known exactly."""

import numpy as np

import engine
from engine.geometry.polygon import compute_signed_area


def compute_distances(centre=(40.3, 30.6), shape=(64, 80)):
    rows, columns = np.indices(shape)
    return np.hypot(columns - centre[0], rows - centre[1])


def make_disc(radius=20, value=255, **options):
    return ((compute_distances(**options) < radius) * value).astype(np.uint8)


def make_soft_disc(radius=20):
    return (255 * (radius + 0.5 - compute_distances()).clip(0, 1)).round().astype(np.uint8)


def make_heart_labels(right=True):
    """Return labels 1 (beside), 2 (a ring) and 3 (within it)."""
    labels = make_disc(11, 1, centre=(20, 30)) * right
    labels[compute_distances() < 16] = 2
    labels[compute_distances() < 10] = 3
    return labels.astype(np.uint8)


def make_photograph(seed=0):
    noise = np.random.default_rng(seed).normal(0, 6, (64, 80))
    return (
        (190 - 0.5 * make_soft_disc() + np.linspace(0, 30, 80) + noise)
        .clip(0, 255)
        .astype(np.uint8)
    )


def get_curve(outlines, specimen=0, part=None):
    return engine.get_outline(outlines, outlines["specimen"].values[specimen], part)


def compute_outline_area(outlines, specimen=0, part=None):
    return abs(compute_signed_area(get_curve(outlines, specimen, part)))


def compute_radial_error(outlines, radius=20):
    return np.abs(np.hypot(*(get_curve(outlines) - (40.3, 30.6)).T) - radius).max()


def get_values(data, name="specimen"):
    return data[name].values.tolist()


#: Five landmarks of an asymmetric shape, and their names.
WING = np.array([(20.0, 30.0), (60.0, 22.0), (95.0, 41.0), (70.0, 68.0), (28.0, 57.0)])
WING_NAMES = ["base", "costa", "apex", "tornus", "anal"]


def make_wings(count=4):
    """Return (count, 5, 2) whole coordinates that vary a little in shape and position."""
    rng = np.random.default_rng(0)
    return WING + rng.integers(-2, 3, (count, 5, 2)) + rng.integers(0, 9, (count, 1, 2))


def make_ring(centre=(50, 40), radii=(20, 10), count=24):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return (np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii + centre).round(2)


def format_rows(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def assert_points(landmarks, expected, atol=1e-9):
    np.testing.assert_allclose(landmarks["points"].values, expected, atol=atol)


def get_pixel(image, x, y):
    """Return the red value of `image` at a point in data coordinates."""
    rows, columns = image.rgba.shape[:2]
    row = (y - image.top) / (image.bottom - image.top) * rows
    column = (x - image.left) / (image.right - image.left) * columns
    return image.rgba[int(row), int(column), 0]
