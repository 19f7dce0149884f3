"""One shape in each layout and dialect of table."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputError, InputWarning
from engine.io.reading import read_landmarks, read_outlines
from tests.support.shapes import get_curve, get_values

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

KITE = [[0, 1.5], [2.25, 0], [0, -3], [-2.25, 0]]
ROWS = "0,1.5\n2.25,0\n0,-3\n-2.25,0\n"
POINTS = np.array([KITE, np.add(KITE, 10)])
FRAME = pd.DataFrame(
    {"ID": list("aaaabbbb"), "X": POINTS[..., 0].ravel(), "Y": POINTS[..., 1].ravel()}
)
WIDE = pd.DataFrame(
    POINTS.reshape(2, 8),
    pd.Index(list("ab"), name="name"),
    [f"{axis}{number}" for number in range(1, 5) for axis in "xy"],
)


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        ROWS + "0,1.5",
        "\ufeffX,Y\r\n" + ROWS.replace("\n", "\r\n\r\n"),
        ROWS.replace("\n", "\r"),
        "Kite 7, traced 2024\n\nx;y\n" + ROWS.replace(",", ";").replace(".", ",") + ";\n",
        ROWS.replace(",", "\t").replace(".", ","),
        ROWS.replace(",", "  ").replace(".", ","),
        "x,y\nmm,mm\n" + ROWS,
        "4\n" + ROWS.replace(",", ", "),
        "# x y\n" + ROWS.replace(",", " ") + "# the end",
        ROWS.replace("\n", ",0\n"),
        ROWS.replace("\n", ",,\n"),
        "y (mm),x (mm)\n1.5,0\n0,2.25\n-3,0\n0,-2.25\n",
        " ,X,Y\n1,0,1.5\n2,2.25,0\n3,0,−3\n4,-2.25,0\n",
        '"x" "y"\n"1" 0 1.5\n"2" 2.25 0\n"3" 0 -3\n"4" -2.25 0\n',
        "1 0 1.5\n2 2.25 0\n3 0 -3\n4 -2.25 0\n",
        pd.DataFrame(KITE).to_csv(),
    ],
)
def test_read_two_columns_accepts_common_dialects(write_input, text):
    assert get_curve(read_outlines(write_input("kite.txt", text))).tolist() == KITE


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False),
        FRAME.to_csv(sep=";", decimal=","),
        FRAME.to_csv(index=False, header=False),
        FRAME.assign(ID=list("a   b   ")).to_csv(index=False),
        FRAME.assign(point=[1, 2, 3, 4] * 2).iloc[[2, 7, 0, 1, 5, 4, 3, 6]].to_csv(index=False),
        WIDE.to_csv(),
        "Wings, left\n,,\n" + WIDE.to_csv(),
        WIDE.iloc[:, [0, 2, 4, 6, 1, 3, 5, 7]].to_csv(sep="\t"),
        WIDE.rename(columns=lambda name: f"LM{name[1]}.{name[0].upper()}").to_csv(),
        WIDE.set_axis([f"RawCoord{index}" for index in range(1, 9)], axis=1).to_csv(sep="\t"),
    ],
)
def test_read_long_and_wide_tables_give_same_points(write_input, text):
    landmarks = read_landmarks(write_input("t.csv", text))
    assert get_values(landmarks) == ["a", "b"]
    np.testing.assert_array_equal(landmarks["points"], POINTS)


def test_read_table_reports_rows_that_are_not_data(write_input):
    with pytest.warns(InputWarning, match="'NACA 0012' was taken for a title"):
        assert (
            get_curve(
                read_outlines(write_input("a.dat", "NACA 0012\n" + ROWS.replace(",", " ")))
            ).tolist()
            == KITE
        )
    with pytest.warns(InputWarning, match="'Total', 'By eye' left out"):
        assert get_values(
            read_landmarks(write_input("a.csv", WIDE.to_csv() + "Total" + ",1" * 8 + "\nBy eye"))
        ) == ["a", "b"]


def test_read_accepts_data_frames_and_workbooks(tmp_path):
    FRAME.to_excel(tmp_path / "long.xlsx", startrow=2, startcol=1, index=False)
    for source in (FRAME, WIDE, tmp_path / "long.xlsx"):
        assert get_curve(read_outlines(source), 1).tolist() == POINTS[1].tolist()
    with pd.ExcelWriter(tmp_path / "two.xlsx") as workbook:
        FRAME.to_excel(workbook, sheet_name="left")
        WIDE.to_excel(workbook, sheet_name="right")
    with pytest.raises(InputError, match=r"'left', 'right'.*sheet="):
        read_landmarks(tmp_path / "two.xlsx")
    assert get_values(read_landmarks(tmp_path / "two.xlsx", sheet="right")) == ["a", "b"]


def test_read_table_matches_landmarks_by_name(write_input):
    text = "id,landmark,x,y,sex\na,tip,1,2,f\na,base,3,4,f\nb,base,5,6,m\nc,base,7,8,m\nc,tip,9,0,m"
    landmarks = engine.read(write_input("t.csv", text))
    assert (get_values(landmarks, "landmark"), get_values(landmarks, "sex")) == (
        ["tip", "base"],
        list("fmm"),
    )
    np.testing.assert_array_equal(landmarks["points"][..., 0], [[1, 3], [np.nan, 5], [9, 7]])


def test_read_long_table_gives_parts():
    table = pd.concat([FRAME.assign(label="wall"), FRAME[:4].assign(label="lumen")])
    assert get_values(read_outlines(table), "present") == [[True, True], [True, False]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,7,3,4,9,2\n2,1,8,5,3,3\n", 'layout="xyxy" or layout="xxyy"'),
        ("x;y\n1,234;987\n12;2,100\n5;6\n", r"line 2.*decimal="),
        ("x,y\n1,5,2,5\n3,4\n5,6\n", "4 values on line 2"),
        ("x,y\n1,2\n3,\n5,9\n", "one coordinate on line 3"),
        ("x,y,z\n1,2,3\n4,5,7\n1,9,0\n", "three dimensions"),
        ("#DIV/0!,2.5\n3,4\n5,9\n0,0\n", "line 1"),
        ("id,x1,y1,x2,y2,x3\na,1,2,3,4,5\n", "'x3' twice, or without its pair"),
        ("1.O 2\n3 4\n5 9\n0 0\n", "'1.O' on line 1"),
        ("x,y\n1,2\ninf,4\n5,9\n", "line 3"),
        (pd.concat([FRAME, FRAME]).to_csv(index=False), "'a' again from line 10"),
        (FRAME.rename(columns={"ID": "p"}).assign(q=list("ccccdddd")).to_csv(), "id_column="),
        ("id,age,weight\na,1,2\nb,3,4\nc,7,5\n", "no columns of coordinates"),
    ],
)
def test_read_ambiguous_or_malformed_table_raises(write_input, text, message):
    with pytest.raises(InputError, match=message):
        read_outlines(write_input("t.csv", text))


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
@pytest.mark.parametrize("smooth", [True, False])
def test_read_headerless_table_infers_layout(order, smooth):
    rng = np.random.default_rng(0)
    angle = np.linspace(0, 6, 40) if smooth else rng.uniform(0, 6, 9)
    points = np.stack([np.cos(angle), np.sin(angle)], axis=1) + rng.normal(0, 0.3, (12, 1, 2))
    table = pd.DataFrame(points.transpose(order).reshape(12, -1))
    np.testing.assert_array_equal(read_landmarks(table)["points"], points)


def test_add_covariates_joins_by_id(write_input):
    text = "Field notes\nAge;File;Species;size\n2,5;B.JPG;elm;1\n;a.png;oak;2\n4;z.png;ash;3\n"
    shapes = engine.as_outlines([KITE] * 3, ids=["a", "b", "c"])
    with pytest.warns(InputWarning) as caught:
        joined = engine.add_covariates(shapes, write_input("c.csv", text), group_column="species")
    assert ["'c'" in str(caught[0].message), "'z.png'" in str(caught[1].message)] == [True, True]
    assert get_values(joined, "group") == ["oak", "elm", ""]
    np.testing.assert_array_equal(joined["Age"], [np.nan, 2.5, np.nan])
    assert "size" not in joined.coords and "group" not in shapes.coords


def test_covariates_apply_while_reading_and_to_a_study():
    table = pd.DataFrame({"Group": ["y", "x"], "age": [3, 4]}, index=["b", "a"])
    assert get_values(read_outlines(FRAME, covariates=table), "group") == ["x", "y"]
    points = np.random.default_rng(0).normal(size=(3, 5, 2))
    study = engine.build(engine.as_landmarks(points))
    study = engine.add_covariates(
        study, pd.DataFrame({"id": ["002", "001", "000"], "age": [7, 8, 9]})
    )
    assert get_values(study["model"], "age") == [9, 8, 7]


def test_add_covariates_conflicting_or_unmatched_ids_raise(write_input):
    with pytest.raises(InputError, match="'a' on lines 2 and 4"):
        read_outlines(FRAME, covariates=write_input("c.csv", "id,g\na,1\nb,2\na,3\n"))
    with pytest.raises(InputError, match="no column with ids"):
        read_outlines(FRAME, covariates=write_input("c.csv", "id,g\nq,1\n"))
