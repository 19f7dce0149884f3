"""Finding the background and labels of an image."""

import numpy as np
import pytest
from PIL import Image

from engine.core.errors import InputError, InputWarning
from engine.io.reading import read_outlines
from tests.support.shapes import (
    compute_distances,
    compute_radial_error,
    get_curve,
    get_values,
    make_disc,
    make_heart_labels,
    make_photograph,
    make_soft_disc,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


def apply_tint(intensities, dark, light):
    return (np.add(dark, np.multiply.outer(intensities / 255, np.subtract(light, dark)))).astype(
        np.uint8
    )


def make_transparent_photograph(alpha):
    return np.dstack([make_photograph(0), make_photograph(1), make_photograph(2), alpha])


def test_read_mask_edges_lie_midway_between_pixels():
    mask = np.zeros((6, 8), dtype=bool)
    mask[2:4, 1:6] = True
    outlines = read_outlines(mask)
    assert get_curve(outlines).min(axis=0).tolist() == [0.5, 1.5]
    assert get_curve(outlines).max(axis=0).tolist() == [5.5, 3.5]
    assert outlines.attrs == {"units": "pixels", "y_axis": "down"}


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        *[(f"a.{suffix}", make_disc()) for suffix in ("png", "TIF", "gif", "bmp")],
        ("dark.png", 255 - make_disc()),
        ("ones.png", make_disc(value=1)),
        ("bits.png", make_disc() > 0),
        ("deep.tif", make_disc().astype(np.uint16) * 200),
        ("float.tif", make_disc().astype(np.float32) / 255),
        ("colour.png", apply_tint(make_disc(), (255, 255, 255), (200, 0, 0))),
        (
            "palette.png",
            Image.fromarray(apply_tint(make_disc(), (0, 0, 90), (200, 0, 0))).quantize(2),
        ),
        ("alpha.png", np.dstack([0 * make_disc()] * 3 + [make_disc()])),
        ("cut_out.png", make_transparent_photograph(make_disc())),
    ],
)
def test_read_mask_any_encoding_gives_same_outline(write_input, name, pixels):
    np.testing.assert_array_equal(
        get_curve(read_outlines(write_input(name, pixels))), get_curve(read_outlines(make_disc()))
    )


@pytest.mark.parametrize(
    ("name", "pixels", "error"),
    [
        ("soft.png", make_soft_disc(), 0.1),
        ("dark.gif", 255 - make_soft_disc(), 0.1),
        ("tint.png", apply_tint(make_soft_disc(), (255, 255, 255), (0, 90, 0)), 0.1),
        ("tint.gif", apply_tint(make_soft_disc(), (255, 255, 255), (0, 90, 0)), 0.1),
        ("alpha.png", make_transparent_photograph(make_soft_disc()), 0.1),
        ("black.png", np.dstack([0 * make_disc()] * 3 + [make_soft_disc()]), 0.1),
        ("soft.jpg", make_soft_disc(), 0.3),
        ("hard.jpg", make_disc(), 0.6),
        ("colour.jpg", apply_tint(make_disc(), (255, 255, 255), (200, 0, 0)), 0.6),
    ],
)
def test_read_mask_soft_edges_have_subpixel_accuracy(write_input, name, pixels, error):
    assert compute_radial_error(read_outlines(write_input(name, pixels))) < error


def test_read_mask_transparent_corners_are_not_background():
    pixels = np.dstack([255 - make_disc()] * 3 + [np.full_like(make_disc(), 255)])
    pixels[:2, :2] = 0
    np.testing.assert_array_equal(
        get_curve(read_outlines(pixels)), get_curve(read_outlines(make_disc()))
    )


def test_read_labels_keeps_thin_label_and_drops_stray_pixel():
    labels = np.where(np.abs(compute_distances() - 20) < 0.6, 200, make_disc(value=100))
    labels[3, 3] = 50
    with pytest.warns(InputWarning, match="1 speck"):
        assert get_values(read_outlines(labels), "part") == ["label_100", "label_200"]


def test_read_labels_from_jpeg_raises(write_input):
    with pytest.raises(InputError, match="without loss"):
        read_outlines(write_input("a.jpg", make_heart_labels().repeat(4, 0).repeat(4, 1)))


def test_read_probabilities_thresholds_at_half():
    assert compute_radial_error(read_outlines(1 / (1 + np.exp(compute_distances() - 20)))) < 0.05


@pytest.mark.parametrize(
    "pixels",
    [
        make_photograph(),
        make_photograph() // 12,
        np.dstack([make_photograph(seed) for seed in range(3)]),
        np.where(make_disc(28), make_photograph() // 2, 255).astype(np.uint8),
        np.tile(np.arange(256, dtype=np.uint8).repeat(4), (50, 1)),
    ],
)
def test_read_photograph_without_threshold_raises(write_input, pixels):
    with pytest.raises(InputError, match=r"leaf\.png.*photograph.*threshold="):
        read_outlines(write_input("leaf.png", pixels))


@pytest.mark.parametrize("threshold", ["auto", 141])
def test_read_photograph_with_threshold_is_segmented(threshold):
    assert compute_radial_error(read_outlines(make_photograph(), threshold=threshold)) < 0.5


def test_read_labels_blended_edges_add_no_parts():
    smooth = Image.fromarray(make_heart_labels().repeat(8, 0).repeat(8, 1) * 80).resize(
        (250, 200), Image.BOX
    )
    with pytest.warns(InputWarning, match="specks"):  # Between 0 and 160 lie pixels of 80.
        assert get_values(read_outlines(smooth), "part") == ["label_80", "label_160", "label_240"]
