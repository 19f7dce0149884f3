"""Tracing masks: components, holes, borders and part names."""

import numpy as np
import pytest
from PIL import Image

import engine
from engine.core.errors import InputError, InputWarning
from engine.geometry.polygon import compute_signed_area
from engine.io.images.contours import trace_regions
from engine.io.reading import read_outlines
from tests.support.shapes import (
    compute_outline_area,
    get_curve,
    get_values,
    make_disc,
    make_heart_labels,
)

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


@pytest.mark.parametrize("seed", range(3))
def test_trace_regions_equals_marching_squares(seed):
    find_contours = pytest.importorskip("skimage.measure").find_contours
    coverage = np.random.default_rng(seed).random((30, 40))
    regions = trace_regions(coverage > 0.5, coverage)
    contours = [item.outline for region in regions for item in (region, *region.holes)]
    expected_contours = find_contours(np.pad(coverage, 1), 0.5, fully_connected="high")
    np.testing.assert_allclose(
        sorted((len(ring), *ring.sum(axis=0), abs(compute_signed_area(ring))) for ring in contours),
        sorted(
            (len(ring) - 1, *(ring[1:, ::-1] - 1).sum(axis=0), abs(compute_signed_area(ring)))
            for ring in expected_contours
        ),
        atol=1e-9,
    )


def test_read_mask_drops_and_reports_small_components_and_holes(write_input):
    mask = make_disc()
    mask[2, 2] = mask[60, 70:72] = 255
    mask[30, 40] = 0
    with pytest.warns(InputWarning, match="'a': 2 specks dropped"):
        outlines = read_outlines(write_input("a.png", mask))
    assert get_values(outlines, "note") == ["1 pinhole filled; 2 specks dropped"]
    np.testing.assert_array_equal(get_curve(outlines), get_curve(read_outlines(make_disc())))


def test_read_mask_several_regions_require_option(write_input):
    path = write_input("a.png", make_disc(9, centre=(15, 40)) | make_disc(12, centre=(55, 30)))
    with pytest.raises(InputError, match=r"a\.png holds 2 separate regions"):
        read_outlines(path)
    with pytest.warns(InputWarning, match="largest piece"):
        assert get_curve(read_outlines(path, regions="largest"))[:, 0].mean() == pytest.approx(55)
    assert get_values(read_outlines(path, regions="all")) == ["a_1", "a_2"]
    parts = read_outlines(path, regions="parts")
    assert [get_curve(parts, 0, part)[:, 0].mean() for part in get_values(parts, "part")] == [
        15,
        55,
    ]


def test_read_labels_regions_all_gives_specimen_per_label():
    cells = np.pad(np.arange(1, 101).reshape(10, 10).repeat(6, 0).repeat(6, 1), 2)
    with pytest.raises(InputError, match='regions="all"'):
        read_outlines(cells)
    outlines = read_outlines(cells, regions="all")
    assert get_values(outlines) == list(range(1, 101))
    assert get_curve(outlines, 12).mean(axis=0).tolist() == [16.5, 10.5]


def test_read_mask_reaching_border_is_noted():
    mask = make_disc(centre=(8, 30))
    with pytest.warns(InputWarning, match="cut by the image border"):
        closed = read_outlines(mask)
        arc = read_outlines(mask, border="partial")
    assert get_curve(closed)[:, 0].min() == -0.5 and not closed["partial"].any()
    assert arc["partial"].all() and get_curve(arc)[[0, -1], 0].tolist() == [0, 0]


def test_read_mask_ambiguous_background_follows_other_masks():
    large = 255 - make_disc(52, centre=(25, 25))
    with pytest.warns(InputWarning, match="border"):
        outlines = read_outlines([255 - make_disc(), large])
    assert compute_outline_area(outlines, 1) == pytest.approx((large == 0).sum(), rel=0.01)


def test_read_labels_shared_boundary_is_not_a_hole():
    outlines = read_outlines([make_heart_labels(), make_heart_labels(right=False)])
    assert get_values(outlines, "part") == ["label_1", "label_2", "label_3"]
    assert get_values(outlines, "present") == [[True] * 3, [False, True, True]]
    assert compute_outline_area(outlines, 0, "label_2") == pytest.approx(np.pi * 16**2, rel=0.01)


def test_read_labels_option_names_selects_and_joins():
    assert get_values(read_outlines(make_heart_labels(), labels={3: "lv", 2: "wall"}), "part") == [
        "lv",
        "wall",
    ]
    assert get_values(read_outlines(make_heart_labels(), labels={2: "wall"}), "part") == [
        "wall",
        "wall_hole",
    ]
    assert get_values(read_outlines(make_heart_labels(), labels={2: "lv", 3: "lv"}), "part") == [
        "lv"
    ]
    assert (
        get_values(read_outlines(make_heart_labels(), labels={1: "rv", 2: "wall"}), "part")[-1]
        == "wall_hole"
    )
    with pytest.raises(InputError, match=r"only \[1, 2, 3\]"):
        read_outlines(make_heart_labels(), labels={7: "x"})


def test_read_mask_hole_becomes_part():
    ring = make_disc() - make_disc(8)
    assert compute_outline_area(read_outlines(ring), 0, "hole") == pytest.approx(
        np.pi * 64, rel=0.03
    )
    assert get_values(read_outlines(ring, holes=False), "part") == ["outline"]


def test_read_labels_with_different_palettes_names_parts_by_colour(write_input):
    colours = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)], dtype=np.uint8)
    paths = [
        write_input(f"{index}.gif", colours[make_heart_labels(right=index == 0)])
        for index in range(2)
    ]
    outlines = read_outlines(paths, labels={"#FF0000": "rv", "#0000ff": "lv", "#00ff00": "wall"})
    assert get_values(outlines, "present") == [[True] * 3, [False, True, True]]
    unnamed = read_outlines(paths)
    assert unnamed["n_points"].values[1].tolist().count(0) == 1
    assert (unnamed["n_points"][1] == unnamed["n_points"][0]).sum() == 2


def test_read_labels_unusual_topology_is_noted():
    broken = make_heart_labels()
    split = make_heart_labels()
    broken[30, 49:60] = 0
    split[29, :30][split[29, :30] == 1] = 0
    with pytest.warns(InputWarning, match="'broken': label_2 lacks a hole") as caught:
        outlines = read_outlines(
            {"a": make_heart_labels(), "b": make_heart_labels(), "broken": broken, "split": split}
        )
    assert len(caught) == 1
    assert get_values(outlines, "note")[:2] == ["", ""]
    assert "label_1 is split in 2" in get_values(outlines, "note")[3]


def test_read_stack_gives_specimen_per_page(write_input, tmp_path):
    pages = [make_disc(10), 0 * make_disc(), make_disc(20)]
    others = [Image.fromarray(page) for page in pages[1:]]
    np.save(tmp_path / "s.npy", pages)
    for path in (
        write_input("s.tif", pages[0], save_all=True, append_images=others),
        tmp_path / "s.npy",
    ):
        with pytest.warns(InputWarning, match="1 blank page"):
            outlines = read_outlines(path)
        assert get_values(outlines) == ["s_0", "s_2"]
        assert (engine.read_image(outlines, "s_2").rgba[..., 0] == pages[2]).all()
