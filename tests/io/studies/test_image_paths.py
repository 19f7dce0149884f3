"""A study finds its images after a move, and no file shows where its author keeps them."""

import getpass
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import engine
import pdmwidgets

USER_NAME = "jsmith"


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "home" / USER_NAME
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setattr(getpass, "getuser", lambda: USER_NAME)
    monkeypatch.chdir(tmp_path)
    return home


def write_masks(directory):
    directory.mkdir(parents=True)
    y, x = np.mgrid[-40:40, -60:60]
    for index in range(4):
        Image.fromarray(np.hypot(x / (33 + 3 * index), y / 25) < 1).save(
            directory / f"s{index}.png"
        )
    return directory


def build_study(source, **options):
    return engine.build(engine.read_outlines(source, **options), 16, "equal-spacing")


def get_stored_path(path):
    return xr.load_dataset(path, group="refined", engine="h5netcdf")["image"].values[0]


@pytest.mark.parametrize(
    ("mask_directory", "study_directory", "expected"),
    [
        ("home/jsmith/p/masks", "home/jsmith/p", "masks/s0.png"),
        ("home/jsmith/p/masks", "home/jsmith/p/results", "../masks/s0.png"),
        ("home/jsmith/p", "home/jsmith/p", "s0.png"),
        ("home/jsmith/p/masks", "share", "~/p/masks/s0.png"),
        ("scratch/jsmith_2/masks", "share", "../scratch/{user}_2/masks/s0.png"),
    ],
)
def test_save_stores_a_relative_path(home, tmp_path, mask_directory, study_directory, expected):
    study = build_study(write_masks(tmp_path / mask_directory))
    path = tmp_path / study_directory / "study.nc"
    path.parent.mkdir(exist_ok=True)
    engine.save(engine.set_excluded(study, "s3"), path)
    assert get_stored_path(path) == expected
    assert USER_NAME.encode() not in path.read_bytes()
    assert engine.load(path)["refined"]["image"].equals(study["refined"]["image"])


@pytest.mark.parametrize("source", ["masks", "masks.zip", "linked"])
def test_moved_project_keeps_its_images(home, source):
    shutil.make_archive(home / "p" / "masks", "zip", write_masks(home / "p" / "masks"))
    (home / "p" / "linked").symlink_to(write_masks(home / "elsewhere"))
    (home / "alias").symlink_to(home / "p")
    engine.save(build_study(home / "alias" / source), home / "alias" / "study.nc")
    (home / "p").rename("moved")
    assert engine.read_image(engine.load("moved/study.nc"), "s1").rgba.shape == (80, 120, 4)


def test_downloaded_study_finds_images_beside_it(home):
    study = build_study(write_masks(Path("upload/masks")))
    write_masks(Path("laptop/masks"))
    Path("laptop/study.nc").write_bytes(engine.encode_study(study))
    shutil.rmtree("upload")
    assert engine.read_image(engine.load("laptop/study.nc"), "s1") is not None


def test_rerun_takes_images_from_the_cell_without_a_backup(home):
    masks = write_masks(home / "masks")
    pdmwidgets.Workspace(build_study(masks), "study.nc").set_excluded("s0")
    pdmwidgets.Workspace(build_study(masks, images=write_masks(home / "photos")), "study.nc")
    assert get_stored_path("study.nc") == "~/photos/s0.png"
    assert engine.summary(engine.load("study.nc"))["excluded"] == ["s0"]
    assert [path.name for path in Path().glob("*.nc")] == ["study.nc"]


def test_exports_hold_no_user_name_and_spare_the_images(home):
    bench = pdmwidgets.Workbench(build_study(write_masks(home / "masks")))
    panels = [bench, bench.editor, *map(bench.show, ["Gallery", "Scores", "Variance"])]
    exports = [export for panel in panels for export in panel.exports.values()]
    contents = [export.make_content() for export in exports if export.kind != "figure"]
    contents += [path.read_bytes() for path in engine.write_results(bench.workspace.study, "out")]
    contents.append(engine.score_table(bench.workspace.study).to_csv().encode())
    assert not any(USER_NAME.encode() in content for content in contents)
    with pytest.raises(engine.InputError, match="input file"):
        bench.editor.export(home / "masks" / "s0.png")
