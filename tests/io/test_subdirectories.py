"""Subdirectories that hold parts or specimens."""

import pytest

import engine
from engine.core.errors import InputError, InputWarning
from tests.support.shapes import compute_outline_area, get_values, make_disc

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")


@pytest.mark.parametrize(
    ("layout", "template"),
    [
        ("parts", "{part}/{name}.png"),
        ("parts", "{part}/{name}_{part}.png"),
        ("specimens", "{name}/{part}.png"),
    ],
)
def test_read_part_files_joins_specimens(write_input, tmp_path, layout, template):
    for name in "abc":
        write_input(template.format(part="body", name=name), make_disc(20))
        write_input(template.format(part="head", name=name), make_disc(0 if name == "c" else 5))
    with (
        pytest.warns(InputWarning, match="'c': head is absent"),
        pytest.warns(InputWarning, match="Skipped"),
    ):
        outlines = engine.read(tmp_path, subdirectories=layout)
    assert (get_values(outlines), get_values(outlines, "part")) == (list("abc"), ["body", "head"])
    assert get_values(outlines, "present") == [[True, True], [True, True], [True, False]]
    assert compute_outline_area(outlines, 1, "head") == compute_outline_area(
        engine.read(make_disc(5))
    )
    assert "group" not in outlines.coords


def test_read_subdirectories_with_same_file_names_warns(write_input, tmp_path):
    write_input("body/a.png", make_disc())
    write_input("head/a.png", make_disc(5)[:60])
    with pytest.warns(InputWarning, match='subdirectories="parts"'):
        assert get_values(engine.read(tmp_path), "group") == ["body", "head"]
    assert get_values(engine.read(tmp_path, subdirectories="groups"), "group") == ["body", "head"]
    with pytest.raises(InputError, match="differ in image size"):
        engine.read(tmp_path, subdirectories="parts")
