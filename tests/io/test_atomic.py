"""The write path of every export."""

import errno
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import engine
from engine.io.base import atomic
from engine.io.base.backups import MAX_BACKUP_COUNT

TABLE = pd.DataFrame({"a": [1, 2]})


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


def make_landmarks(seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal([(0, 0), (9, 0), (8, 3), (4, 7), (1, 2)], 0.2, (6, 5, 2))
    return engine.as_landmarks(points, ids=list("abcdef"))


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_write_file_when_interrupted_leaves_only_the_old_file(monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    Path("a.txt").write_text("old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        engine.write_file("a.txt", b"new", "text")
    assert read_directory() == {"a.txt": b"old"}


def test_write_file_follows_links_and_keeps_permissions():
    Path("real.txt").write_text("old")
    Path("real.txt").chmod(0o640)
    Path("link.txt").symlink_to("real.txt")
    with pytest.warns(engine.InputWarning, match=r"kept as real.replaced-1.txt"):
        engine.write_file("link.txt", b"new", "text")
    assert Path("link.txt").is_symlink()
    assert Path("real.txt").read_text() == "new"
    for name in ("real.txt", "real.replaced-1.txt"):
        assert Path(name).stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["no/a.txt", "."])
def test_write_file_to_invalid_path_names_the_directory(name):
    with pytest.raises(engine.InputError, match="directory"):
        engine.write_file(name, b"", "text")


@pytest.mark.parametrize("failure_count", [2, 99])
def test_write_file_retries_while_another_program_holds_the_target(monkeypatch, failure_count):
    replace = os.replace
    failures = iter(range(failure_count))

    def replace_as_on_windows(source, target):
        if Path(target).name == "a.txt" and next(failures, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    Path("a.txt").write_text("old")
    monkeypatch.setattr(os, "replace", replace_as_on_windows)
    monkeypatch.setattr(atomic, "RETRY_DELAYS", (0, 0, 0))
    if failure_count == 2:
        with pytest.warns(engine.InputWarning):
            engine.write_file("a.txt", b"new", "text")
        assert read_directory() == {"a.txt": b"new", "a.replaced-1.txt": b"old"}
    else:
        with pytest.raises(PermissionError, match=r"a.txt.*Close any program"):
            engine.write_file("a.txt", b"new", "text")
        assert read_directory() == {"a.txt": b"old"}


def test_write_csv_over_own_output_keeps_no_backup():
    engine.write_csv(TABLE, "t.csv")
    engine.write_csv(TABLE * 2, "t.csv")
    assert read_directory() == {"t.csv": b"a\r\n2\r\n4\r\n"}


def test_write_csv_over_output_that_the_user_edited_keeps_a_backup():
    engine.write_csv(TABLE, "t.csv")
    Path("t.csv").write_bytes(b"a\r\n1\r\n7\r\n")
    with pytest.warns(engine.InputWarning, match=r"t.csv held other content.*t.replaced-1.csv"):
        engine.write_csv(TABLE, "t.csv")
    assert Path("t.replaced-1.csv").read_bytes() == b"a\r\n1\r\n7\r\n"


def test_write_landmarks_keeps_a_backup_only_of_other_data():
    study = engine.build(make_landmarks())
    engine.write_landmarks(study, "a.tps")
    engine.write_landmarks(engine.set_excluded(study, "a"), "a.tps")
    before = read_directory()
    assert list(before) == ["a.tps"]
    with pytest.warns(engine.InputWarning, match=r"a.replaced-1.tps"):
        engine.write_landmarks(make_landmarks(seed=1), "a.tps")
    assert Path("a.replaced-1.tps").read_bytes() == before["a.tps"]


def test_write_results_beside_its_input_keeps_the_input():
    engine.write_landmarks(make_landmarks(), "landmarks.tps")
    original = Path("landmarks.tps").read_bytes()
    study = engine.set_excluded(engine.build(engine.read_landmarks("landmarks.tps")), "a")
    with pytest.warns(engine.InputWarning, match=r"was an input file.*landmarks.replaced-1.tps"):
        engine.write_results(study, ".")
    assert Path("landmarks.replaced-1.tps").read_bytes() == original


def test_write_results_over_input_of_another_kind_writes_nothing():
    engine.write_landmarks(make_landmarks(), "own.csv")
    Path("own.csv").rename("variance.csv")
    study = engine.build(engine.read_landmarks("variance.csv"))
    before = read_directory()
    with pytest.raises(engine.InputError, match=r"variance.csv.*input file, read as landmarks"):
        engine.write_results(study, ".")
    assert read_directory() == before


def test_write_landmarks_over_a_covariate_table_raises():
    Path("groups.csv").write_text("id,group\n" + "".join(f"{name},x\n" for name in "abcdef"))
    landmarks = engine.add_covariates(make_landmarks(), "groups.csv")
    with pytest.raises(engine.InputError, match="read as table"):
        engine.write_landmarks(landmarks, "groups.csv")


@pytest.mark.parametrize(("name", "message"), [("s.nc", "suffix .nc"), ("s", "holds a study")])
def test_write_csv_over_a_study_raises(name, message):
    engine.save(engine.build(make_landmarks()), name)
    before = read_directory()
    with pytest.raises(engine.InputError, match=message):
        engine.write_csv(TABLE, name)
    assert read_directory() == before


def test_backups_are_bounded_and_keep_the_first_and_the_latest():
    for version in range(25):
        Path("a.txt").write_text(str(version))
        with pytest.warns(engine.InputWarning) as caught:
            engine.write_file("a.txt", b"new", "text")
    assert "a.replaced-16.txt was deleted" in str(caught[0].message)
    versions = sorted(int(path.read_text()) for path in Path().glob("a.replaced-*.txt"))
    assert versions == [0, *range(26 - MAX_BACKUP_COUNT, 25)]


def test_read_of_a_directory_skips_backups():
    engine.write_landmarks(make_landmarks(), "a.tps")
    with pytest.warns(engine.InputWarning):
        engine.write_landmarks(make_landmarks(seed=1), "a.tps")
    assert engine.read_landmarks(".").sizes["specimen"] == 6


@pytest.mark.parametrize("name", ["landmarks/points", "model/aligned", "model/mean_shape"])
def test_write_landmarks_of_an_array_keeps_its_y_axis(name):
    study = engine.build(make_landmarks().assign_attrs(y_axis="down"))
    engine.save(study, "study.nc")
    for index, source in enumerate([study, engine.load("study.nc")]):
        engine.write_landmarks(source[name], f"{index}.tps")
        assert engine.read_landmarks(f"{index}.tps").attrs["y_axis"] == "down"
