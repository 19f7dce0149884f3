"""Joining covariates, and the text and numbers in them."""

import io
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from engine.io.tables.covariates import add_covariates
from tests.support.shapes import WING, format_rows, get_values, make_wings

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

LANDMARKS = engine.as_landmarks(make_wings(), list("abcd"))
NUMBERED = engine.as_landmarks(make_wings(), [1, 2, 3, 4])


def format_column(heading, values, separator=","):
    return format_rows([("id", heading), *zip("abcd", values, strict=True)], separator)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_add_covariates_common_encodings_are_detected(write_input, encoding):
    groups = ["Müller", "Möller", "±5 °C", "é€§¶"]
    path = write_input("a.csv", format_column("group", groups).encode(encoding))
    assert get_values(add_covariates(LANDMARKS, path), "group") == groups


def test_add_covariates_encoding_option_is_strict(write_input):
    groups = ["Łódź", "Plzeň", "a", "b"]
    path = write_input("a.csv", format_column("group", groups).encode("cp1250"))
    assert get_values(add_covariates(LANDMARKS, path, encoding="cp1250"), "group") == groups
    with pytest.raises(InputError, match="encoding='utf-8'"):
        add_covariates(LANDMARKS, path, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_read_zip_decodes_undeclared_member_names(encoding):
    name = "Müller".encode(encoding)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("X" * len(name) + ".csv", format_rows(WING))
    assert get_values(
        engine.read({"a.zip": content.getvalue().replace(b"X" * len(name), name)})
    ) == ["Müller"]


def test_add_covariates_unicode_variants_are_one_label(write_input):
    forms = ["São Tomé", unicodedata.normalize("NFD", "São Tomé"), "São\xa0Tomé", "São Tomé\xa0"]
    table = pd.DataFrame({"id": list("abcd"), "group": forms})
    assert get_values(add_covariates(LANDMARKS, table), "group") == ["São Tomé"] * 4
    rows = [(form, *xy) for form, xy in zip(forms, WING, strict=False)]
    assert get_values(
        engine.read(write_input("a.csv", format_rows([("id", "x", "y"), *rows])))
    ) == ["São Tomé"]
    assert get_values(engine.read(write_input(f"{forms[1]}.csv", format_rows(WING)))) == [
        "São Tomé"
    ]


def test_add_covariates_case_variants_stay_distinct_with_warning(write_input):
    with pytest.warns(InputWarning, match="'Aa', 'aa', 'AA' differ only in letter case"):
        joined = add_covariates(
            LANDMARKS, write_input("a.csv", format_column("group", ["Aa", "aa", "AA", "aa"]))
        )
    assert get_values(joined, "group") == ["Aa", "aa", "AA", "aa"]
    with pytest.warns(InputWarning, match="ids 'w', 'W' differ only in letter case"):
        assert get_values(
            engine.read(write_input("a.tps", "LM=1\n1 2\nID=w\nLM=1\n1 2\nID=W\n"))
        ) == ["w", "W"]


def test_add_covariates_ignores_case_only_for_unique_match():
    table = pd.DataFrame({"id": ["AA", "aA", "BB"], "mass": [1.5, 2.5, 3.5]})
    with (
        pytest.warns(InputWarning, match="no row for specimen 'aa'"),
        pytest.warns(InputWarning, match="no such"),
    ):
        joined = add_covariates(engine.as_landmarks(make_wings(3), ["AA", "aa", "bb"]), table)
    np.testing.assert_array_equal(joined["mass"], [1.5, np.nan, 3.5])


def test_add_covariates_na_is_missing_group(write_input):
    path = write_input("a.csv", format_column("group", ["none", "NA", "N/A", "Na"]))
    assert get_values(add_covariates(LANDMARKS, path), "group") == ["none", "", "", "Na"]


@pytest.mark.parametrize(
    ("values", "separator"),
    [
        (["950", '"1,200.5"', "3", "4"], ","),
        (["950", "1.200,5", "3", "4"], ";"),
        (["950", "1\xa0200,5", "3", "4"], "\t"),
        (["950", "1'200.5", "3", "4"], ";"),
    ],
)
def test_add_covariates_parses_thousands_separators(write_input, values, separator):
    path = write_input("a.csv", format_column("mass", values, separator))
    assert get_values(add_covariates(LANDMARKS, path), "mass") == [950, 1200.5, 3, 4]


@pytest.mark.parametrize(
    ("values", "separator", "decimal"),
    [
        (["3", '"1,200"', "4", "5"], ",", "."),
        (['"3,000"', '"1,200"', '"4,000"', '"5,000"'], ",", "."),
        (["950", "1.200", "870", "900"], ";", ","),
    ],
)
def test_add_covariates_ambiguous_decimal_mark_raises(write_input, values, separator, decimal):
    path = write_input("a.csv", format_column("mass", values, separator))
    with pytest.raises(InputError, match=r"a\.csv has .* on line [23], where .* decimal="):
        add_covariates(LANDMARKS, path)
    assert get_values(add_covariates(LANDMARKS, path, decimal=decimal), "mass")[1] == 1200


def test_add_covariates_decimal_comma_rejects_decimal_point(write_input):
    with pytest.raises(InputError, match=r"'1\.5' on line 3"):
        add_covariates(
            LANDMARKS,
            write_input("a.csv", format_column("m", ["2,5", "1.5", 3, 4], ";")),
            decimal=",",
        )
    table = pd.DataFrame({"id": list("abcd"), "m": [1.125, 2, 3, 4]})
    assert get_values(add_covariates(LANDMARKS, table, decimal=","), "m") == [1.125, 2, 3, 4]


@pytest.mark.parametrize("heading", ["id", "fish_id", "FishID"])
def test_add_covariates_prefers_ids_to_row_numbers(write_input, heading):
    table = pd.DataFrame({heading: [3, 4, 1, 2], "group": list("qqpp")})
    for source in (table, write_input("r.csv", table.set_axis(range(1, 5)).to_csv())):
        assert get_values(add_covariates(NUMBERED, source), "group") == list("ppqq")


def test_add_covariates_ambiguous_id_column_raises(write_input):
    path = write_input("r.csv", ",fish,group\n1,3,q\n2,4,q\n3,1,p\n4,2,p\n")
    with pytest.raises(InputError, match="id_column="):
        add_covariates(NUMBERED, path)
    assert get_values(add_covariates(NUMBERED, path, id_column="fish"), "group") == list("ppqq")
    assert get_values(add_covariates(NUMBERED, path, id_column=""), "group") == list("qqpp")


@pytest.mark.parametrize(
    "columns", [{"mass": [4, 3, 2, 1]}, {"mass": [4, 3, 2, 1], "sex": list("ffmm")}]
)
def test_add_covariates_accepts_r_row_names(write_input, columns):
    text = pd.DataFrame(columns, list("dcba")).to_csv(sep=" ", index_label=False)
    assert get_values(add_covariates(LANDMARKS, write_input("a.txt", text)), "mass") == [1, 2, 3, 4]


def test_add_covariates_applies_table_options(write_input):
    shapes = write_input("a.tps", "LM=1\n1 2\nID=1\nLM=1\n1 2\nID=2\n")
    table = write_input("c.csv", "id,tag,mass\n1,2,-999\n2,1,5\n")
    assert get_values(engine.read(shapes, covariates=table, id_column="tag"), "mass") == [5, -999]
    np.testing.assert_array_equal(
        add_covariates(engine.read(shapes), table, missing=-999)["mass"], [np.nan, 5]
    )
    with pytest.raises(InputError, match="no option 'regions'"):
        add_covariates(LANDMARKS, table, regions="all")
