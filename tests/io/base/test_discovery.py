"""Finding files in directories and archives."""

import shutil
import zipfile

import numpy as np
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from engine.io.reading import read_outlines
from tests.support.shapes import get_values, make_disc

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

SQUARE = "0 0\n2 0\n2 2\n0 2\n"


def test_read_directory_sorts_naturally_and_reports_skipped_files(write_input, tmp_path):
    for name in ("m10.png", "m2.png", "M1.png"):
        write_input(name, make_disc())
    for name in (".hidden.png", "._m2.png", "Thumbs.db"):
        write_input(name, b"\0")
    write_input("README.txt", "Masks of 3 leaves, from 2019.\n")
    write_input("groups.csv", "id,age,weight\nm2,1,2\nm10,3,4\nM1,5,6\n")
    write_input("paper.pdf", b"%PDF")
    with pytest.warns(InputWarning, match="'paper.pdf', 'groups.csv', 'README.txt'.$"):
        assert get_values(read_outlines(tmp_path)) == ["M1", "m2", "m10"]
    assert get_values(read_outlines(tmp_path / "m*.png")) == ["m2", "m10"]
    assert get_values(read_outlines([tmp_path / "m10.png", str(tmp_path / "m2.png")])) == [
        "m10",
        "m2",
    ]


def test_read_subdirectories_give_groups_also_in_archives(write_input, tmp_path):
    for name in ("oak/1.png", "oak/2.png", "elm/1.png"):
        write_input(f"top/leaves/{name}", make_disc())
    write_input("top/__MACOSX/leaves/._1.png", b"\0")
    archive = shutil.make_archive(str(tmp_path / "up"), "zip", tmp_path / "top")
    for source in (tmp_path / "top/leaves", archive):
        outlines = read_outlines(source)
        assert get_values(outlines) == ["elm/1", "oak/1", "oak/2"]
        assert get_values(outlines, "group") == ["elm", "oak", "oak"]
        assert (engine.read_image(outlines, "oak/2").rgba[..., 0] == make_disc()).all()


def test_read_accepts_bytes_by_file_name(write_input):
    outlines = read_outlines({"a.png": write_input("a.png", make_disc()).read_bytes()})
    assert get_values(outlines) == ["a"]
    assert engine.read_image(outlines, "a") is None


def test_read_archive_over_size_limit_raises(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.io.base.discovery.MAX_FILE_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", SQUARE * 1000)
    with pytest.raises(InputError, match=r"a\.zip has 16,000 bytes when unpacked"):
        read_outlines(tmp_path / "a.zip")


def test_read_source_without_shapes_raises(write_input, tmp_path):
    for source, message in [
        (tmp_path, "no shapes"),
        (tmp_path / "gone", "no file or directory"),
        ([], "no shapes"),
        (7, "Cannot read"),
        (np.zeros((9, 9)), "blank"),
    ]:
        with pytest.raises(InputError, match=message):
            read_outlines(source)
    with pytest.raises(InputError, match="no known type"):
        read_outlines(write_input("a.pdf", "x"))
    with pytest.raises(InputError, match="no option 'region'"):
        read_outlines(make_disc(), region="all")
