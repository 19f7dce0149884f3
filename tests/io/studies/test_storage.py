import datetime
import errno
import json
import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import engine
from engine.io.studies.file_format import get_journal_path
from engine.io.studies.stored_state import lock_study_file
from tests.support.invariants import assert_studies_identical, get_ids
from tests.support.studies import get_face_study, get_hand_study, get_multipart_study, make_blobs

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def path(tmp_path):
    """A saved study of creatures."""
    engine.save(get_multipart_study(), tmp_path / "study.nc")
    return tmp_path / "study.nc"


def write_journal(study, path):
    """Leave the edits of `study` in the journal only, as a killed kernel does."""
    file = engine.StudyFile(path)
    file.load()
    file.record(study, merge=False)


def load_excluded_ids(path):
    return engine.summary(engine.load(path))["excluded"]


def read_directory(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def start_process(code, path):
    """Start another process that has opened the study."""
    script = f"import engine, os, sys\npath = sys.argv[1]\nstudy = engine.load(path)\n{code}"
    return subprocess.Popen(
        [sys.executable, "-c", script, path],
        cwd=Path(engine.__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def make_newer(file):
    if file.suffix == ".edits":
        header = json.dumps({"format": "pdmwidgets study", "format_version": 99})
        with file.open("wb") as opened:
            np.savez(opened, header=header)
        return
    with h5py.File(file, "r+") as opened:
        opened.attrs["format_version"] = 99


@pytest.mark.parametrize("example", [get_hand_study, get_multipart_study, get_face_study])
def test_load_after_save_is_identical(example, tmp_path):
    study = example()
    study = engine.set_excluded(engine.set_unobserved(study, 0, 2, 4), 1)
    engine.save(study, str(tmp_path / "a study ü.nc"))
    assert_studies_identical(engine.load(tmp_path / "a study ü.nc"), study)
    plain = xr.load_dataset(tmp_path / "a study ü.nc", group="landmarks", engine="h5netcdf")
    assert plain["points"].equals(study["landmarks"]["points"])


@pytest.mark.parametrize(
    "ids",
    [
        [7, -3, 2**62, 0],
        ["007", "7", " 7 ", ""],
        ["a/b", "手\n🙂", "<b>x</b>", "nan"],
        ["caf\udce9", "a\0b", "\\", '"'],
        [1.5, (1, 2), 2**70, Path("p")],
    ],
)
def test_save_with_unusual_ids_keeps_their_edits(ids, tmp_path):
    study = engine.build(engine.as_outlines(make_blobs(4), ids, groups=ids), 12, mirror=False)
    engine.save(study, tmp_path / "s.nc")
    last = get_ids(study)[-1]
    study = engine.set_excluded(engine.pin(study, get_ids(study)[0], 0, (1, 1)), last)
    study = engine.name_landmark(study, f"n{ids[0]}", (0, 0))
    for save in (write_journal, engine.save):
        save(study, tmp_path / "s.nc")
        assert engine.load(tmp_path / "s.nc")["landmarks"].equals(study["landmarks"])
        assert load_excluded_ids(tmp_path / "s.nc") == [last]


def test_save_keeps_covariates_and_attributes_of_any_type(tmp_path):
    covariates = {
        "body mass (g)": [1.5, np.nan, 2, 3],
        "größe %20": np.arange(4, dtype=np.uint8),
        "_hidden": np.arange(4, dtype=np.float16),
        "2nd": [True, False, True, True],
        "seen": np.array(["2020-01-01", "NaT", "1890-05-05", "2021-02-03T04:05:06"], "M8[s]"),
        "wait": np.array([1, 2, "NaT", 4], "m8[D]"),
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
        "sex": pd.Categorical(["f", None, "m", "f"]),
        "count": pd.array([1, None, 3, 4], dtype="Int64"),
        "mixed": np.array([1, "a", None, 2.5], dtype=object),
        "raw": [b"a", b"b", b"c", b"d"],
        "blank": [""] * 4,
    }
    outlines = engine.as_outlines([{"left / lobe": xy} for xy in make_blobs(4)], units="µm")
    outlines = outlines.assign_coords({k: ("specimen", v) for k, v in covariates.items()})
    attrs = {"checked": True, "by": None, "more": {"a": 1}, "a/b": 2, "CLASS": "x", "dpi": 300}
    study = engine.build(outlines.assign_attrs(attrs), 12)
    engine.save(study, tmp_path / "s.nc")
    loaded = engine.load(tmp_path / "s.nc")
    assert_studies_identical(loaded, study)
    assert set(covariates) <= set(loaded["model"].coords)
    assert loaded["model"]["sex"].values.tolist() == ["f", "", "m", "f"]
    np.testing.assert_array_equal(loaded["model"]["count"], [1, np.nan, 3, 4])
    assert engine.rebuild(loaded, scale=True).attrs == study.attrs


def test_build_with_reserved_covariate_name_renames_it_once():
    names = {"size": "given_size", "position": "given_position", "g/cm": "g_cm"}
    outlines = engine.as_outlines(make_blobs(4)).assign_coords(
        dict.fromkeys(names, ("specimen", [4, 3, 2, 1]))
    )
    with pytest.warns(engine.InputWarning, match="kept as"):
        study = engine.build(outlines, 12)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        study = engine.set_excluded(study, 0)
    assert all(study["model"][name].values.tolist() == [3, 2, 1] for name in names.values())


def test_save_edits_writes_one_whole_file(path):
    engine.save_edits(engine.set_excluded(get_multipart_study(), "c0"), path)
    assert list(read_directory(path.parent)) == ["study.nc"]
    assert load_excluded_ids(path) == ["c0"]


def test_load_ignores_a_journal_that_a_whole_save_superseded(path):
    study = engine.set_excluded(get_multipart_study(), "c0")
    write_journal(study, path)
    assert load_excluded_ids(path) == ["c0"]
    stale = get_journal_path(path).read_bytes()
    engine.save(engine.rebuild(engine.set_excluded(study, "c0", False), n_landmarks=30), path)
    assert list(read_directory(path.parent)) == ["study.nc"]
    # As if the process had died between writing the study and removing the journal.
    get_journal_path(path).write_bytes(stale)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (
            load_excluded_ids(path) == [] and engine.load(path)["landmarks"].sizes["landmark"] == 30
        )


def test_journal_of_another_build_is_reported_and_kept(path):
    write_journal(engine.set_excluded(get_multipart_study(), "c0"), path)
    journal = get_journal_path(path).read_bytes()
    engine.save(get_hand_study(), path.with_name("hands.nc"))
    path.with_name("hands.nc").replace(path)
    with pytest.warns(engine.InputWarning, match=r"another study or build.*study.nc.edits is kept"):
        assert load_excluded_ids(path) == []
    with pytest.warns(engine.InputWarning, match=r"kept as study.replaced-1.nc"):
        engine.save(get_hand_study(), path)
    assert (path.parent / "study.replaced-1.nc.edits").read_bytes() == journal


def test_save_over_an_unrelated_study_keeps_a_backup(path):
    with pytest.warns(engine.InputWarning, match=r"different study.*study.replaced-1.nc"):
        engine.save(get_hand_study(), path)
    assert_studies_identical(
        engine.load(path.with_name("study.replaced-1.nc")), get_multipart_study()
    )


def test_save_of_a_descendant_keeps_no_backup(path):
    study = get_multipart_study()
    for edit in (
        lambda study: engine.set_excluded(study, "c0"),
        lambda study: engine.set_excluded(study, "c0", False),
        lambda study: engine.rebuild(study, n_landmarks=30),
        lambda study: engine.add_covariates(study, pd.Series(1.5, get_ids(study), name="age")),
        lambda study: engine.set_excluded(engine.load(path), "c1"),
    ):
        study = edit(study)
        engine.save(study, path)
    assert list(read_directory(path.parent)) == ["study.nc"]


@pytest.mark.parametrize(("name", "message"), [("a.tps", r"suffix \.tps"), ("a", "another kind")])
def test_save_to_a_file_of_another_kind_raises(tmp_path, name, message):
    (tmp_path / name).write_text("LM=0")
    with pytest.raises(engine.InputError, match=message):
        engine.save(get_multipart_study(), tmp_path / name)
    assert read_directory(tmp_path) == {name: b"LM=0"}


def test_lock_file_lies_beside_the_study_and_excludes_another_process(path):
    code = "print(flush=True)\nengine.save(engine.set_excluded(study, 'c0'), path)"
    with lock_study_file(path):
        assert (path.parent / ".study.nc.lock").exists()
        process = start_process(code, path)
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(3)
        assert load_excluded_ids(path) == []
    process.communicate()
    assert load_excluded_ids(path) == ["c0"] and list(read_directory(path.parent)) == ["study.nc"]


def test_save_edits_with_changed_groups_stores_them(tmp_path):
    for groups in ("aabb", "abab"):
        study = engine.build(engine.as_outlines(make_blobs(4), groups=list(groups)), 12)
        engine.save_edits(study, tmp_path / "s.nc")
    assert "".join(engine.load(tmp_path / "s.nc")["model"]["group"].values) == "abab"


def test_rebuild_without_the_custom_matcher_raises(tmp_path):
    with pytest.raises(engine.InputError, match="own matcher"):
        engine.rebuild(get_hand_study(), matcher="function")


@posix
def test_save_on_a_full_disk_keeps_the_old_file(path):
    import resource

    engine.save_edits(engine.set_excluded(get_multipart_study(), "c0"), path)
    before, limits = read_directory(path.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    for save in (engine.save, engine.save_edits):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            with pytest.raises(OSError, match=r"Cannot save .*study.nc.*is whole") as caught:
                save(get_multipart_study(), path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert caught.value.errno == errno.EFBIG and read_directory(path.parent) == before


@posix
def test_save_when_killed_keeps_the_old_file(path):
    engine.save_edits(engine.set_excluded(get_multipart_study(), "c0"), path)
    code = "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
    code += "engine.save(engine.set_excluded(study, 1), path)"
    with start_process(code, path) as process:
        assert process.wait() == -9
    assert load_excluded_ids(path) == ["c0"]
    engine.save(get_multipart_study(), path)
    assert load_excluded_ids(path) == []


def test_save_from_two_processes_keeps_both_versions(path):
    code = "study = engine.set_excluded(study, {!r})\nprint(flush=True)\ninput()\n"
    code += "engine.{}(study, path)"
    processes = [
        start_process(code.format(*one), path) for one in (("c0", "save"), ("c1", "save_edits"))
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    output = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert "the new version lacks. That version is kept as study.replaced-1.nc" in output
    assert sorted(load_excluded_ids(file) for file in path.parent.glob("*.nc")) == [["c0"], ["c1"]]


def test_load_of_truncated_or_corrupt_file_raises(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    broken = [whole[:size] for size in (0, 5, 600, len(whole) // 2, len(whole) - 100)]
    for at in rng.integers(0, len(whole) - 30, 30):
        broken.append(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for content in broken:
        path.write_bytes(content)
        with pytest.raises(engine.InputError, match=r"study.nc cannot be read.*another copy"):
            engine.load(path)


def test_load_and_save_with_invalid_path_name_the_cause(path):
    write_journal(engine.set_excluded(get_multipart_study(), "c0"), path)
    xr.Dataset({"a": 1}).to_netcdf(path.parent / "other.nc", engine="h5netcdf")
    for name, message in (
        ("none.nc", "no file"),
        ("other.nc", "not a study"),
        ("study.nc.edits", "only edits"),
    ):
        with pytest.raises(engine.InputError, match=message):
            engine.load(path.parent / name)
    for target in (path.parent, path.parent / "none" / "s.nc"):
        with pytest.raises(engine.InputError, match="directory"):
            engine.save(get_multipart_study(), target)
    with pytest.raises(engine.InputError, match="Expected a study"):
        engine.save(path, get_multipart_study())
    with h5py.File(path, "r+") as opened:
        del opened["model"]
    with pytest.raises(engine.InputError, match="lacks 'model'"):
        engine.load(path)


@pytest.mark.parametrize("which", ["study.nc", "study.nc.edits"])
def test_newer_format_is_not_loaded_and_is_backed_up(path, which):
    make_newer(path.parent / which)
    newer = (path.parent / which).read_bytes()
    with pytest.raises(engine.InputError, match=r"format version 99.*Upgrade"):
        engine.load(path)
    with pytest.warns(engine.InputWarning, match=r"newer format.*study.replaced-1.nc"):
        engine.save(get_multipart_study(), path)
    assert (path.parent / which.replace("study", "study.replaced-1")).read_bytes() == newer
    assert_studies_identical(engine.load(path), get_multipart_study())


def test_load_with_corrupt_journal_opens_the_study(path):
    write_journal(engine.set_excluded(get_multipart_study(), "c0"), path)
    damaged = get_journal_path(path).read_bytes()[:-200]
    get_journal_path(path).write_bytes(damaged)
    with pytest.warns(engine.InputWarning, match=r"study.nc has a damaged .edits file"):
        study = engine.load(path)
    assert_studies_identical(study, get_multipart_study())
    with pytest.warns(engine.InputWarning, match=r"study.replaced-1.nc"):
        engine.save_edits(engine.set_excluded(study, "c1"), path)
    assert (path.parent / "study.replaced-1.nc.edits").read_bytes() == damaged
    assert load_excluded_ids(path) == ["c1"]


def test_load_of_pickled_content_runs_no_code(path):
    class DirectoryMaker:
        def __reduce__(self):
            return os.mkdir, (str(path.parent / "ran"),)

    with h5py.File(path, "r+") as opened:
        opened.attrs["note"] = pickle.dumps(DirectoryMaker(), protocol=0).decode()
    assert "mkdir" in engine.load(path).attrs["note"]
    path.write_bytes(pickle.dumps(DirectoryMaker()))
    with pytest.raises(engine.InputError):
        engine.load(path)
    assert not (path.parent / "ran").exists()
