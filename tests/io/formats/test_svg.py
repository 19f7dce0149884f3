"""SVG drawings."""

import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.io.reading import read_outlines
from tests.support.shapes import compute_outline_area, get_curve, get_values

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


LARGE = 'd="M10 10H60V40H10Z"'
SMALL = 'd="M70 70H90V90H70Z"'
SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4]]


def read_svg_elements(*bodies, page='viewBox="0 0 100 100"'):
    template = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape" {}>{}</svg>'
    )
    files = {
        f"s{index}.svg": template.format(page, body).encode() for index, body in enumerate(bodies)
    }
    return engine.read(files)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ('id="path12-3-5"', 'id="XMLID_7_"', ["outline", "outline_2"]),
        ('id="Vector"', 'id="Rectangle 4"', ["outline", "outline_2"]),
        ('inkscape:label="rectum"', 'inkscape:label="line"', ["rectum", "line"]),
        ('id="polyp"', 'id="left_x5F_lobe_1_"', ["polyp", "left_lobe"]),
    ],
)
def test_read_svg_ignores_generated_ids(first, second, expected):
    with engine.report_warnings(lambda message: None):
        outlines = read_svg_elements(f"<path {first} {LARGE}/><path {second} {SMALL}/>")
    assert get_values(outlines, "part") == expected


def test_read_svg_layer_names_its_only_shape():
    wing = f'<g inkscape:label="wing"><path id="path1" {LARGE}/></g>'
    small_shape = f'<g inkscape:label="spot"><path id="path2" {SMALL}/></g>'
    outlines = read_svg_elements(wing + small_shape, wing)
    assert get_values(outlines, "part") == ["wing", "spot"]
    assert get_values(outlines, "present") == [[True, True], [True, False]]


def test_read_svg_symbol_is_drawn_only_where_used():
    symbols = (
        f'<symbol id="a" viewBox="0 0 100 100"><path {LARGE}/></symbol>'
        f'<symbol id="b"><path {SMALL}/></symbol>'
    )
    outlines = read_svg_elements(symbols + '<use xlink:href="#a" x="5" width="50" height="50"/>')
    assert get_curve(outlines).tolist() == [[10, 5], [35, 5], [35, 20], [10, 20]]


@pytest.mark.parametrize(
    ("page", "extent"),
    [
        ('width="200mm" height="100mm" viewBox="0 0 100 100"', [50, 30]),
        ('width="200mm" height="10cm" viewBox="0 0 100 100" preserveAspectRatio="none"', [100, 30]),
        (
            'width="200mm" height="1cm" viewBox="0 0 100 100" preserveAspectRatio="xMinYMin slice"',
            [100, 60],
        ),
        ('height="50mm" viewBox="0 0 100 100"', [25, 15]),
        ('width="200mm" height="100mm"', [50 * 25.4 / 96, 30 * 25.4 / 96]),
    ],
)
def test_read_svg_page_size_gives_scale(page, extent):
    outlines = read_svg_elements(f"<path {LARGE}/>", page=page)
    assert np.ptp(get_curve(outlines), axis=0) == pytest.approx(extent)
    assert outlines.attrs["units"] == "mm"


def test_read_svg_applies_transforms_and_units_and_skips_hidden_shapes(write_input):
    text = """<svg xmlns="http://www.w3.org/2000/svg" width="50mm" height="50mm"
        viewBox="0 0 100 100"><rect width="100%" height="100%"/>
        <clipPath id="c"><rect width="5" height="5"/></clipPath>
        <circle r="9" style="display:none"/>
        <g transform="translate(10 20) scale(2)"><path id="wing" d="m0 0h4v4h-4z"/></g>
        <circle id="circle12" cx="50" cy="50" r="10"/></svg>"""
    outlines = read_outlines(write_input("a.svg", text))
    assert (set(get_values(outlines, "part")), outlines.attrs["units"]) == (
        {"wing", "outline"},
        "mm",
    )
    assert get_curve(outlines, 0, "wing").tolist() == np.add(SQUARE, (5, 10)).tolist()
    assert compute_outline_area(outlines, 0, "outline") == pytest.approx(25 * np.pi, rel=1e-3)
    assert read_outlines(write_input("a.svg", text), regions="all").sizes["specimen"] == 2


def test_read_svg_expanding_past_element_limit_raises(write_input):
    levels = "".join(
        f'<g id="g{index + 1}">' + f'<use href="#g{index}"/>' * 10 + "</g>" for index in range(9)
    )
    with pytest.raises(InputError, match="elements, and the limit"):
        read_outlines(write_input("a.svg", f'<svg><path id="g0" d="M0 0h1v1z"/>{levels}</svg>'))
