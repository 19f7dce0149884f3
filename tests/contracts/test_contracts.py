"""What programs and files from the released version rely on."""

import inspect
import json
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import engine

pytestmark = pytest.mark.filterwarnings("ignore::engine.InputWarning")

#: For each documented name, its positional and its keyword-only parameters.
SIGNATURES = json.loads(Path(__file__).with_name("released_signatures.json").read_text())
EDIT_COLUMNS = {
    "pin": ["specimen", "part", "site", "position", "x", "y"],
    "named": ["name", "part", "site"],
    "gap": ["specimen", "part", "start", "length"],
    "presence": ["specimen", "part", "present"],
    "side": ["specimen", "mirrored"],
    "exclusion": ["specimen"],
    "seat": ["specimen", "landmark", "position"],
}
PENTAGON = np.array([(0, 0), (9, 0), (8, 3), (4, 7), (1, 2)])
POLYGONS = [PENTAGON * [1, 1 + i] + [[i * j % 3, 0] for j in range(5)] for i in range(4)]


@pytest.mark.parametrize("name", SIGNATURES)
def test_released_name_keeps_its_parameters(name):
    target = pkgutil.resolve_name(name)
    if SIGNATURES[name] is None:
        assert issubclass(target, Exception)
        return
    positional, keyword_only = SIGNATURES[name]
    is_widget_class = name.startswith("pdmwidgets") and isinstance(target, type)
    parameters = dict(inspect.signature(target.__init__ if is_widget_class else target).parameters)
    parameters.pop("self", None)
    actual = [key for key, value in parameters.items() if value.kind == value.POSITIONAL_OR_KEYWORD]
    assert actual[: len(positional)] == positional
    assert set(keyword_only) <= set(parameters)


def test_study_id_and_options_text_are_those_of_the_release():
    study = engine.build(engine.as_outlines(POLYGONS, kind="closed"), 16)
    assert study.attrs["study_id"] == "abe1045639f8efea9e168f89"
    assert study.attrs["options"] == (
        '{"n_landmarks": 16, "method": "auto", "matcher": null, "refinement": null, '
        '"mirror": "auto", "variance": null, "scale": true}'
    )
    landmarks = engine.as_landmarks(POLYGONS, ids=list("abcd"))
    assert (
        engine.build(landmarks, variance=0.8, mirror=["b"]).attrs["study_id"]
        == "970f66210455ab9e384f3bb9"
    )


def test_save_writes_the_released_names(tmp_path):
    outlines = engine.datasets.capillaries(8)
    study = engine.build(outlines, 32)
    has_lumen = outlines["present"].sel(part="lumen").values
    study = engine.reseat(study, 0, 0, study["landmarks"]["points"].values[0, 3])
    study = engine.name_landmark(study, "top", study["model"]["mean_shape"].values[2])
    study = engine.set_unobserved(study, 1, 4, 6)
    study = engine.set_absent(study, int(has_lumen.argmax()), "lumen")
    study = engine.set_excluded(engine.set_mirrored(study, 2), 7)
    engine.save(study, tmp_path / "study.nc")
    released_path = Path(__file__).parents[1] / "io" / "data" / "studies" / "version-1.nc"
    with (
        xr.open_datatree(tmp_path / "study.nc", engine="h5netcdf") as stored,
        xr.open_datatree(released_path, engine="h5netcdf") as released,
    ):
        assert {name: column.dims for name, column in stored["edits"].variables.items()} == {
            f"{table}_{column}": (table,)
            for table in EDIT_COLUMNS
            for column in EDIT_COLUMNS[table]
        }
        assert set(released.attrs) <= set(stored.attrs)
        for group_name, group in released.children.items():
            for name, variable in group.variables.items():
                assert stored[group_name].variables[name].dims == variable.dims, (group_name, name)
