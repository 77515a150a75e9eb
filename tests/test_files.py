"""A file as people really save it reads as the clean one does, or the message names the cause."""

import gzip
import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from livesvm import TableModel
from livesvm.reading import delimited
from livesvm.reading.cells import folded
from livesvm.reading.files import read_table

TABLE = pd.DataFrame(
    {
        "coil": [f"{number:03d}" for number in range(30)],
        "day": pd.date_range("2027-01-05", periods=30),
        "grade": ["Q235B", "低碳", "X, 70"] * 10,
        "厚度 (mm)": np.linspace(-2, 1500.25, 30).round(2),
        "strength": np.arange(30) ** 1.5 // 1 + 0.5,
    }
)
CLEAN = TABLE.to_csv(index=False)


def numbers_in(path, **options):
    rows = TableModel("strength", "coil", search_seconds=0).fit(read_table(path, **options)).rows()
    rows = rows.rename(columns=str.lower)[TABLE.columns]
    rows["grade"] = rows["grade"].map(folded)
    return rows["coil"].tolist(), rows.drop(columns="coil").to_numpy().tolist()


def written(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "content",
    [
        TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
        TABLE.to_csv(index=False, sep="\t", date_format="%m/%d/%y"),
        TABLE.to_csv(index=False, sep="|", date_format="%d %b %Y"),
        TABLE.to_csv(index=False, quoting=1, float_format="{:,.2f}".format, date_format="%Y年%m月%d日"),
        TABLE.to_csv(),
        "\N{ZERO WIDTH NO-BREAK SPACE}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Mill 2 export\nPrinted,2027-02-04\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n").replace("\n010", "\n,,,,,,\n\n010") + ",,,,,,\n",
        CLEAN.upper().replace(",", ", "),
        CLEAN.replace("\n", "\n,,-,---,-\n", 1),
        CLEAN.replace("Q235B", "\N{FULLWIDTH LATIN CAPITAL LETTER Q}235B.", 1).replace(
            "49.8", "\N{FULLWIDTH DIGIT FOUR}9.8"
        ),
        pytest.param(
            CLEAN + "Total,,,22474,1900\nChecked by the lab\n", marks=pytest.mark.filterwarnings("ignore:The footer")
        ),
    ],
    ids=range(13),
)
def test_dialects(content, tmp_path):
    assert numbers_in(written(tmp_path, content)) == numbers_in(written(tmp_path, CLEAN))


def test_other_containers(tmp_path, monkeypatch):
    ids, expected = numbers_in(written(tmp_path, CLEAN))
    assert (ids[7], expected[1]) == ("007", [pd.Timestamp("2027-01-06"), "低碳", 49.8, 1.5])
    TABLE.to_excel(tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    TABLE.to_parquet(tmp_path / "table.parquet")
    monkeypatch.setattr(delimited, "_CELLS_A_CHUNK", 35)
    for path in (
        tmp_path / "table.xlsx",
        tmp_path / "table.parquet",
        written(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz"),
    ):
        assert numbers_in(path) == (ids, expected)
    assert numbers_in(written(tmp_path, CLEAN.encode("gb18030")), encoding="gb18030") == (ids, expected)


@pytest.mark.parametrize(
    "content", ["  1.5e+000  2\n  3  4.5\n", "1.5,2\n3,4.5\n", "1,5;2\n3;4,5\n", "2 1:1.5\n4.5 1:3\n"]
)
def test_tables_without_a_header(content, tmp_path):
    table = read_table(written(tmp_path, content))
    rows = TableModel(table.columns[-1]).fit(table).rows()
    assert table.columns[0] == "1"
    assert_allclose(rows, [[1.5, 2], [3, 4.5]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("49.8", "broken"), r"line 3, column '厚度 \(mm\)': 'broken' is not a number"),
        ("coil;a;strength\nx;1,234;5\ny;2,500;6\n", "line 2.*decimals or thousands"),
        ("coil,a,strength\nx,01/02/2027,5\ny,03/02/2027,6\n", "line 2.*--day-first"),
        (
            CLEAN + "".join(f"{at},2027-01-01,a,1,2\n" for at in range(1000, 1300)) + "z,2027-01-01,a,1,2,3\n",
            "line 332",
        ),
        (CLEAN.replace("grade", "strength"), "Two columns are named 'strength'"),
        (CLEAN.encode("gb18030"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("", "no rows"),
        ("coil,a,strength\n", "no rows"),
    ],
    ids=range(9),
)
def test_unclear_files_get_a_message(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        numbers_in(written(tmp_path, content), target="strength")


@pytest.mark.parametrize(
    "content", [CLEAN, TABLE[:6].to_csv(index=False, sep=";", decimal=","), "1 1:0.5 3:2\n-1 2:1\n"], ids=range(3)
)
def test_damaged_text_is_read_or_refused_but_never_crashes(content, tmp_path):
    random, refused = np.random.default_rng(0), 0
    for _ in range(int(os.environ.get("LIVESVM_FUZZ", 400)) // 4):
        damaged = list(content)[: random.integers(1, 2 * len(content))]
        for place in random.integers(0, len(damaged), 3):
            damaged[place] = random.choice([*',;"\n\r\t -.:e9', "", "99999999999"])
        try:
            table = read_table(written(tmp_path, "".join(damaged)))
            TableModel(table.columns[-1], search_seconds=0).fit(table)
        except ValueError as error:
            refused += 1
            assert str(error).endswith((".", "?")) or "cannot be read" in str(error), error  # noqa: PT017
    assert refused > 0
