"""Exports as historians, loggers and labs write them. Each is made here, from one clean table."""

import io
import json
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from livesvm import TableModel, load
from livesvm.reading import delimited
from livesvm.reading.files import read_table
from livesvm.serve.app import create_app
from livesvm.serve.service import Service

RANDOM = np.random.default_rng(0)
TIMES = pd.date_range("2024-01-10", periods=120, freq="h", unit="us")
CLEAN = pd.DataFrame(
    {"time": TIMES, "temp": RANDOM.normal(200, 10, 120).round(1), "flow": RANDOM.normal(80, 9, 120).round(1)}
)
CLEAN["y"] = (0.6 * CLEAN["temp"] - 0.9 * CLEAN["flow"] + RANDOM.normal(0, 1, 120)).round(2)
TEXT = CLEAN.to_csv(index=False, float_format="%.2f", lineterminator="\n")
HEAD, *LINES = TEXT.splitlines(keepends=True)
BODY = "".join(LINES)
FIXED = {"method": "exact", "kernel": "linear", "C": 1, "epsilon": 0.1, "lags": 0}
OPTIONS = " ".join(f"--{name} {value}" for name, value in FIXED.items())


@pytest.fixture
def read(tmp_path):
    """Fits on a text, a frame or a file. Gives the model's rows, and the notes by kind."""

    def read(content, reading=None, **parameters):
        notes = []
        model = TableModel(**{"target": "y", "time": "time"} | FIXED | parameters)
        if isinstance(content, str):
            (tmp_path / "table.csv").write_text(content, encoding="utf-8")
            content = tmp_path / "table.csv"
        if not isinstance(content, pd.DataFrame):
            content = read_table(content, notes=notes, **model.reading_hints(), **reading or {})
        with warnings.catch_warnings(action="ignore"):
            read.model = model.fit(content)
        return model.rows().reset_index(drop=True), {note.kind: note.text("command") for note in notes + model.notes_}

    return read


def assert_clean(rows, expected=CLEAN):
    assert_frame_equal(rows.reset_index(drop=True), expected.reset_index(drop=True), check_dtype=False)


def with_cells(column, cells):
    table = CLEAN.astype({column: object})
    table.loc[list(cells), column] = list(cells.values())
    return table.to_csv(index=False)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return book


ROWS = [list(CLEAN), *CLEAN.astype(object).to_numpy().tolist()]


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("3.4028235e+38", 5),
        ("-999.25", 5),
        ("-999.25", 1),
        ("32767", 1),
        ("1e30", 3),
        ("1.797e308", 2),
        ("-8888.8", 4),
        ("7777", 4),
    ],
)
def test_a_bad_value_code_is_missing_whatever_its_number(read, code, count):
    spoilt = range(20, 20 + count)
    read(with_cells("temp", dict.fromkeys(spoilt, "")))
    expected = read.model.predict(CLEAN)
    _, notes = read(with_cells("temp", dict.fromkeys(spoilt, code)))
    assert notes.keys() & {"missing_code", "wild_input"}
    assert_allclose(read.model.predict(CLEAN)["y_predicted"], expected["y_predicted"], atol=0.01)


def test_two_codes_in_one_column_are_both_missing_and_a_zero_is_none(read):
    _, notes = read(with_cells("temp", {3: -999, 9: -999, 11: -999, 40: 9999, 50: 9999}))
    assert notes.keys() == {"missing_code", "wild_input"}
    assert read(with_cells("flow", dict.fromkeys(range(5), 0)))[1] == {}


def test_a_cell_that_is_merged_down_is_in_each_row(read, tmp_path):
    grades = np.repeat(list("ABC") * 10, 4)
    book = workbook(
        path := tmp_path / "t.xlsx",
        data=[["grade", *ROWS[0]], *([each, *row] for each, row in zip(grades, ROWS[1:], strict=True))],
    )
    for top in range(2, 122, 4):
        book.active.merge_cells(f"A{top}:A{top + 3}")
    book.save(path)
    assert read(path)[0]["grade"].tolist() == grades.tolist()


def chinese(each):
    return f"{each.year}/{each.month}/{each.day} {'下午' if each.hour >= 12 else '上午'} {each:%I:%M:%S}"


def with_24(each):
    return f"{each - pd.Timedelta('1D'):%Y-%m-%d} 24:00" if each.hour == 0 else f"{each:%Y-%m-%d %H:%M}"


SPELLINGS = [
    *("%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %I:%M%p", "%d %m %Y %H:%M", "%d.%m.%Y %H.%M.%S", "%d.%m.%y, %H:%M Uhr"),
    *("%d-%b-%y %H:%M:%S", "%d%b%Y:%H:%M:%S", "%B %d, %Y %I %p", "%A, %d %B %Y %H:%M", "%a %b %d %H:%M:%S %Y"),
    *(
        "%Y年%m月%d日 %H时%M分",
        "%Y年%m月%d日%H时",
        "%Y-%m-%d %H:%M:%S.0000000",
        "%Y-%m-%dT%H:%M:%S,000Z",
        "%Y.%m.%d %H:%M UTC",
    ),
    *(
        "%y/%m/%d %H:%M",
        "%y-%m-%d %H:%M",
        "%H:%M %d/%m/%Y",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
        "%Y-%m-%d-%H.%M.%S",
        "%d. Januar %Y %H:%M",
    ),
    "DT#%Y-%m-%d-%H:%M:%S.000",
    chinese,
    with_24,
    lambda each: f"{each.month}/{each.day}/{each.year} {each.hour % 12 or 12}:00 {'p' if each.hour > 11 else 'a'}.m.",
    lambda each: f"{each.timestamp() / 86400 + 25569:.8f}",
    lambda each: f"{each.timestamp():.0f}",
    lambda each: f"{each.timestamp() * 1000:.0f}",
]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=lambda each: each if isinstance(each, str) else each.__name__)
def test_times_as_people_write_them(read, spelling):
    table = CLEAN.assign(time=TIMES.map(spelling) if callable(spelling) else TIMES.strftime(spelling))
    assert_clean(read(table[:100].to_csv(index=False))[0], CLEAN[:100])
    with warnings.catch_warnings(action="error"):  # the model remembers how they are read
        assert_clean(read.model.partial_fit(table[100:101]).rows(), CLEAN[:101])


@pytest.mark.parametrize("hour", range(24))
def test_an_hourly_series_in_am_and_pm_from_any_hour(read, hour):
    times = pd.date_range(f"2024-03-01 {hour}:00", periods=60, freq="h", unit="us")
    spelled = [f"{each.month}/{each.day}/{each.year} {each.hour % 12 or 12}:00:00 {each:%p}" for each in times]
    rows, notes = read(CLEAN[:60].assign(time=spelled))
    assert (rows["time"].tolist(), "01 March 2024" in notes["date_order"]) == (times.tolist(), True)


@pytest.mark.parametrize("zone", ["%Z", "%z", "UTC%z", "Europe/Berlin"])
def test_zones_keep_a_series_even_across_the_change_of_clocks(read, zone):
    times = pd.date_range("2024-03-29", periods=120, freq="h", tz="Europe/Berlin", unit="us")
    assert read(CLEAN.assign(time=times.strftime(f"%d.%m.%Y %H:%M {zone}")))[0]["time"].tolist() == times.tolist()


def test_dates_that_the_series_does_not_settle_are_asked_about_and_can_be_told(read):
    table = CLEAN[:9].assign(time=[f"0{day}/02/2024" for day in range(1, 10)]).to_csv(index=False)
    with pytest.raises(ValueError, match=r"line 2.*'01/02/2024' could be read two ways"):
        read(table)
    for format, last in ("%d/%m/%Y", "2024-02-09"), ("month-first", "2024-09-02"):
        assert read(table, {"time_format": format})[0]["time"].iloc[-1] == pd.Timestamp(last)
    counts = CLEAN.assign(time=45_000 + np.arange(120.0))
    assert "--time-format number" in read(counts)[1]["time_numbers"]
    assert_clean(read(counts.to_csv(index=False), {"time_format": "number"})[0], counts)
    with pytest.raises(ValueError, match="'2024-01-32 00:00' is not a date"):
        read(with_cells("time", {50: "2024-01-32 00:00"}))


@pytest.mark.parametrize("time", [["Date", "Time"], ["Time", "Date"], "Date", "Time"], ids=str)
def test_a_date_and_a_clock_make_one_time(read, tmp_path, time):
    table = CLEAN.drop(columns="time").assign(Date=TIMES.strftime("%d/%m/%Y"), Time=TIMES.strftime("%H.%M.%S"))
    assert read(table[:100], time=time)[0]["Date"].tolist() == TIMES[:100].tolist()
    read.model.save(tmp_path / "m")
    model = load(tmp_path / "m").partial_fit(table[100:].drop(columns="y"))
    assert model.update(lab=table[100:][["Date", "Time", "y"]]).counts.labelled == 20
    assert model.predict_records(table[:1].to_dict("records")) == model.predict_records(
        model.rows()[:1].to_dict("records")
    )
    with pytest.raises(ValueError, match="no column named 'Time'"):
        model.predict(table.drop(columns="Time"))


@pytest.mark.parametrize("roles", [{"id": "time", "time": None}, {"id": "time"}, {}], ids=str)
def test_the_time_as_the_only_key_is_matched_as_a_time(read, roles):
    read(CLEAN.assign(y=CLEAN["y"].mask(CLEAN.index >= 100)).to_csv(index=False), **roles)
    lab = CLEAN[100:][["time", "y"]].assign(time=TIMES[100:].strftime("%d.%m.%Y %H:%M"))
    assert read.model.update(lab).counts[:2] == (0, 20)
    assert_array_equal(read.model.rows()["y"], CLEAN["y"])
    if roles:
        assert read.model.forget("10 Jan 2024 1:00 PM", dry_run=True) == ["2024-01-10 13:00:00"]


@pytest.mark.parametrize("lags", [0, 2])
def test_a_series_that_has_its_newest_row_first_is_turned_round(read, lags):
    read(CLEAN[:100], time=None, ordered=True, lags=lags)
    expected = read.model.partial_fit(CLEAN[100:110]).predict(CLEAN[110:])
    assert "newest_first" in read(CLEAN[:100][::-1], time=None, ordered=True, lags=lags)[1]
    with pytest.warns(UserWarning, match="runs backward"):
        read.model.update(CLEAN[100:110][::-1])
    assert_frame_equal(read.model.predict(CLEAN[110:][::-1])[::-1], expected)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (TEXT[:-9], 121),
        (TEXT[:-3], 121),
        (HEAD + "".join(LINES[:49]) + LINES[49].replace(f",{CLEAN['temp'][49]:.2f}", "") + "".join(LINES[50:]), 51),
        (TEXT.replace(LINES[49], LINES[49][:22] + "\n").replace("time", '"time"'), 51),
    ],
    ids=range(4),
)
def test_a_line_that_is_cut_off_or_short_is_skipped_and_named(read, content, line):
    rows, notes = read(content)
    assert f"line {line}." in notes["short_line"]
    assert_clean(rows, CLEAN.drop(line - 2))


def test_an_export_that_always_leaves_out_blank_last_cells_is_read(read):
    rows, notes = read(
        HEAD + "".join(line if at % 2 else line.rpartition(",")[0] + "\n" for at, line in enumerate(LINES))
    )
    assert (len(rows), rows["y"].count(), list(notes)) == (120, 60, ["ragged_lines"])


@pytest.mark.parametrize("count", [6, 100])
@pytest.mark.parametrize(
    "words",
    [["Pt Created", "I/O Timeout"], ["#DIV/0!", "#WERT!"], ["BAD", "[-11059] No Good Data"], ["无数据", "1.#INF"]],
)
def test_status_words_are_missing(read, words, count):
    rows, notes = read(with_cells("temp", {at: words[at % 2] for at in range(count)}))
    assert (repr(words[0]) in notes["status_word"], f"{count} rows" in notes["status_word"]) == (True, True)
    assert_clean(rows, CLEAN.assign(temp=CLEAN["temp"].mask(CLEAN.index < count)))


@pytest.mark.parametrize("count", [3, 90])
def test_other_words_among_numbers_are_all_listed_at_once(read, count):
    with pytest.raises(ValueError, match=r"line 2, column 'temp': 'kaputt' is not a number.*'wet', 'see log'.*--na"):
        read(with_cells("temp", {at: ("kaputt", "wet", "see log")[at % 3] for at in range(count)}))


@pytest.mark.parametrize(
    ("cells", "example"),
    [
        (["304", "316L", "316L", "duplex"] * 30, "316L"),
        ([f"{at}.5*" for at in range(120)], "0.5*"),
        (["3-4", "5-6"] * 60, "3-4"),
    ],
    ids=range(3),
)
def test_numbers_do_not_become_text_in_silence(read, cells, example):
    note = read(CLEAN.assign(odd=cells))[1]["numbers_as_text"]
    assert (repr(example) in note, "--na" in note, "--categorical" in note) == (True, True, True)
    assert read(CLEAN.assign(odd=cells), categorical="odd")[1] == {}
    assert "--use 'odd'" in read(CLEAN.assign(odd=range(500, 620)))[1]["id_column"]


@pytest.mark.parametrize(("cell", "value"), [("<0.01", 0.005), ("≤ 4", 2), ("> 500", 500), ("n.d.", 0), ("<2 ppm", 1)])
def test_a_result_beyond_a_detection_limit_is_a_number(read, cell, value):
    rows, notes = read(with_cells("y", dict.fromkeys(range(90), cell)))
    assert (rows["y"][:90].unique().tolist(), "detection_limit" in notes, read.model.classes_) == ([value], True, {})


@pytest.mark.parametrize("form", ["{} °C", "{}℃", "{}%", "{} t/h", "{}MPa", "${}", "{} Nm³/h", "{} furlongs"])
def test_a_unit_in_every_cell_is_taken_off(read, form):
    rows, notes = read(CLEAN.assign(temp=CLEAN["temp"].map(form.format)).to_csv(index=False))
    assert list(notes) == ["unit"]
    assert_clean(rows)
    with pytest.raises(ValueError, match="is in °F, but the column is in"):
        read.model.predict_records([{"time": "2024-02-01", "temp": "390 °F", "flow": 80}])


def test_a_few_whole_percentages_are_no_classes_and_mixed_units_are_refused(read):
    read(CLEAN.assign(y=[f"{50 + at % 4}%" for at in range(120)]))
    assert read.model.classes_ == {}
    with pytest.raises(ValueError, match=r"line 9.*'400 °F' is in °F, but the column is in °C"):
        read(with_cells("temp", {at: "400 °F" if at == 7 else "200 °C" for at in range(120)}))


def test_durations_are_numbers(read):
    spans = pd.to_timedelta(np.arange(120) * 1830, "s")
    hours = [f"{each // 3600:.0f}:{each // 60 % 60:02.0f}:{each % 60:02.0f}" for each in spans.total_seconds()]
    for cells in (spans, spans.astype(str), [str(each) for each in spans.to_pytimedelta()], hours):
        assert_array_equal(read(CLEAN.assign(held=cells))[0]["held"], spans.total_seconds())


LOGGER = '"TOA5","Line 2","CR1000","1234"\n'


@pytest.mark.parametrize(
    "content",
    [
        HEAD + ",degC,t/h,MPa\n" + BODY,
        HEAD + "[-],[°C],,[MPa]\n" + BODY,
        HEAD + ",1/min,1,%\n" + BODY,
        ",Process,,Lab\n" + HEAD + BODY,
        "time,Process,,Lab\n,temp,flow,y\n" + BODY,
        LOGGER + HEAD + "TS,Deg C,m3/h,MPa\n,Avg,Avg,Smp\n" + BODY,
        "Logger,GL840\nInterval,3600\nStart,2024-01-10\nChannels,3,on,all\n\n" + HEAD + BODY,
        "Mill 2\n"
        + HEAD
        + ",degC,t/h,MPa\n"
        + "".join(LINES[:60])
        + "\nMill 2\n"
        + HEAD
        + ",degC,t/h,MPa\n"
        + "".join(LINES[60:]),
    ],
    ids=range(8),
)
def test_the_names_are_found_among_several_header_lines(read, tmp_path, content):
    assert_clean(read(content)[0])
    assert list(read_table(tmp_path / "table.csv", notes=[])) == list(CLEAN)  # with no name to go by


def test_repeated_names_take_their_groups_or_a_number(read):
    rows, notes = read(",Feed,,Product\ntime,S,RON,RON\n" + BODY, target="Product RON")
    assert (list(rows), "--header-row" in notes["header_rows"]) == (["time", "S", "Feed RON", "Product RON"], True)
    rows, notes = read("time,PV,PV,y\n" + BODY)
    assert (list(rows), "'PV_2'" in notes["renamed_column"]) == (["time", "PV", "PV_2", "y"], True)
    assert list(read("time,temp,y\n" + BODY)[0]) == ["time", "temp", "4", "y"]
    assert_clean(read(HEAD + "".join(f"{at},{line}" for at, line in enumerate(LINES, 1)))[0].drop(columns="1"))
    assert list(read(",,flow,y\n" + BODY, time="1")[0]) == ["1", "2", "flow", "y"]
    assert list(read("a,b,c,d\ne,f,g,h\n" + BODY, {"header_row": 2}, target="h", time="e")[0]) == list("efgh")


@pytest.mark.parametrize("last", ["y", "1112"])
def test_wavelengths_are_names(read, last):
    names = [*map(str, range(1100, 1112, 2)), last]
    table = pd.DataFrame(RANDOM.random((40, 7)).round(4), columns=names)
    assert_clean(read(table.to_csv(index=False), target=last, time=None)[0], table)


def test_the_sheet_is_the_visible_one_that_has_the_target_and_is_remembered(run, read, tmp_path):
    other = [ROWS[0], *([*row[:3], 0.5 * at] for at, row in enumerate(ROWS[1:]))]
    cover = [["Plant", "Line 2"], ["Target", "y"], ["Interval", "1 h"]]
    book = workbook(path := tmp_path / "t.xlsx", Info=cover, Old=other, Data=ROWS, Other=other)
    book["Old"].sheet_state = "hidden"
    book.save(path)
    rows, notes = read(path)
    assert "'Data' is read, and not 'Info', 'Other'" in notes["sheet"]
    assert_clean(rows)
    run(f"fit t.xlsx --target y --time time --model m --sheet other {OPTIONS}")
    assert "120 unchanged" in run("update t.xlsx --model m").err
    assert "no sheet named 'Dta'. Is it 'Data'" in run("predict t.xlsx --model m --sheet Dta", status=1).err


def test_a_workbooks_error_cells_are_missing_with_a_note(read, tmp_path):
    workbook(path := tmp_path / "t.xlsx", data=[*ROWS[:5], [*ROWS[5][:3], "#DIV/0!"], *ROWS[6:]])
    rows, notes = read(path)
    assert (rows["y"].isna().tolist().index(True), "1 error cell" in notes["status_word"]) == (4, True)


@pytest.mark.parametrize("names", [("tag", "value"), ("Messstelle", "Zahl")])
@pytest.mark.parametrize("by", ["time", None])
def test_tags_times_and_values_are_pivoted(read, monkeypatch, names, by):
    monkeypatch.setattr(delimited, "_CELLS_A_CHUNK", 600)
    long = CLEAN.melt("time", var_name=names[0], value_name=names[1]).assign(quality="Good", note="none")
    long = long if by is None and names[0] == "tag" else long.sort_values("time", kind="stable")
    for content in (long.to_csv(index=False), long):
        rows, notes = read(content)
        assert "'note'" in notes["pivoted"]
        assert_clean(rows)
    with pytest.warns(UserWarning, match="is made a column"):
        assert len(read.model.predict(long[long[names[0]] != "y"])) == 120
    with pytest.raises(ValueError, match="'temp' has a second value"):
        read(pd.concat([long, long[:1].assign(**{names[1]: 1.0})]))


def test_tags_that_have_their_own_times_hold_their_values(read):
    long = CLEAN.melt("time", var_name="tag")
    long["time"] += pd.to_timedelta(long["tag"].map({"temp": 0, "flow": 1, "y": 2}), "s")
    rows, notes = read(long.to_csv(index=False))
    assert "held_values" in notes
    assert_array_equal(rows.dropna(subset="y").iloc[:, 1:], CLEAN.iloc[:, 1:])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", CLEAN.drop(columns="time").T.to_csv(), "variables in rows"),
        ("t.csv", TEXT.replace(LINES[99], "\0" * 50 + LINES[99]), "line 101 has NUL bytes"),
        ("t.csv", HEAD + BODY * 3 + "\0" * 512, "line 362 has NUL bytes"),
        ("t.xls", TEXT.replace(",", "\t"), "is plain text"),
        ("t.xls", CLEAN.to_html(), "is HTML"),
        ("t.csv", "PK\x03\x04", "is a workbook"),
    ],
    ids=range(6),
)
def test_a_file_that_is_something_else_says_what(run, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in run(f"replay {name} --target y", status=1).err


@pytest.mark.parametrize("rows", [30, 31])
def test_a_row_that_has_only_its_id_is_no_footer(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(delimited, "_CELLS_A_CHUNK", 90)
    lines = [f"C{at:03d},{'' if at == 29 else at},{'' if at == 29 else 2.5}\n" for at in range(rows)]
    (tmp_path / "t.csv").write_text("coil,a,y\n" + "".join(lines) + "Checked by the lab\n")
    notes = []
    assert (len(read_table(tmp_path / "t.csv", notes=notes)), [each.kind for each in notes]) == (rows, ["footer"])


@pytest.fixture
def exported(run, tmp_path):
    """A German export with awkward text, and a model of it."""
    table = CLEAN.rename(columns={"temp": "Höhe"}).assign(
        id=[f"{at:03d}" for at in range(120)], remark=["=1+1", "{=A1}", "a;b", ""] * 30
    )
    table.to_csv(tmp_path / "in.csv", index=False, sep=";", decimal=",")
    run(f"fit in.csv --target y --id id --ignore remark --model m {OPTIONS}")
    return table.assign(y_predicted=load("m").predict(table)["y_predicted"])


def test_csv_comes_back_in_its_own_dialect_and_opens_rightly_in_excel(run, tmp_path, exported):
    run("predict in.csv --model m --output out.csv")
    content = (tmp_path / "out.csv").read_bytes()
    assert (content.startswith("\ufefftime;Höhe;".encode()), b"." in content) == (True, False)
    written = pd.read_csv(io.BytesIO(content), sep=";", decimal=",", dtype={"id": str}, encoding="utf-8-sig")
    assert_frame_equal(written[["id", "Höhe", "y_predicted"]], exported[["id", "Höhe", "y_predicted"]])
    assert written["remark"][:3].tolist() == ["'=1+1", "{=A1}", "a;b"]
    assert run("predict in.csv --model m").out == content.decode("utf-8-sig")
    assert "120 unchanged" in run("update out.csv --model m").err


def test_a_workbook_is_one_and_its_text_stays_text(run, exported):
    run("predict in.csv --model m --output out.xlsx")
    header, *rows = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    assert not any(cell.data_type == "f" for row in rows for cell in row)
    written = pd.DataFrame([[cell.value for cell in row] for row in rows], columns=[cell.value for cell in header])
    assert_frame_equal(written[exported.columns].fillna(""), exported, check_dtype=False)
    assert "120 unchanged" in run("update out.xlsx --model m").err


def test_parquet_is_parquet_in_any_number_of_pieces(run, monkeypatch, exported):
    monkeypatch.setattr(delimited, "_CELLS_A_CHUNK", 240)
    run("predict in.csv --model m --output out.parquet")
    assert_frame_equal(pd.read_parquet("out.parquet")[exported.columns], exported, check_dtype=False)
    assert "cannot be written as .xls" in run("predict in.csv --model m --output out.xls", status=1).err


@pytest.mark.parametrize("output", ["out.xlsx", "out.parquet", "out.tsv.gz"])
@pytest.mark.parametrize(
    "command",
    [
        "rows --model m --details",
        "suggest in.csv --model m --aim y=50 --vary flow",
        f"replay in.csv --target y --id id {OPTIONS}",
    ],
)
def test_every_command_writes_every_format(run, exported, command, output):
    run(f"{command} --output {output}")
    assert read_table(output)["id"].iloc[-1] == "119"


def test_requests_gain_as_files_do(read, tmp_path):
    read(CLEAN)
    read.model.save(tmp_path / "m")
    client = TestClient(create_app(Service(tmp_path / "m"), None, None))

    def predicted(response):
        return response.json()["rows"][0]["y_predicted"], [note["kind"] for note in response.json()["notes"]]

    plain, _ = predicted(
        client.post("/predict", json={"rows": [{"time": "2024-01-20 13:00", "temp": None, "flow": 80}]})
    )
    row = {"time": "20-Jan-24 1:00 PM", "temp": "Bad Input", "flow": "80 t/h"}
    assert predicted(client.post("/predict", json={"rows": [row]})) == (plain, ["status_word", "unit"])
    body = "time,temp,flow\n,°C,t/h\n24~20~01 13,,80\n"
    options = {"params": {"time_format": "%y~%d~%m %H"}, "headers": {"content-type": "text/csv"}}
    assert predicted(client.post("/predict", content=body, **options))[0] == plain


@pytest.mark.parametrize(
    ("name", "options", "rows", "features"),
    [
        ("AirQualityUCI.csv", "--target CO(GT) --time Date --time Time", 9357, 13),
        ("AirQualityUCI.xlsx", "--target CO(GT) --time Date", 9357, 13),
        ("bank.csv", "--target y", 4521, 16),
        ("debutanizer_data.txt", "--target 8", 2394, 7),
        ("matnavi_low_alloy_steels.csv", "--target Ceq", 915, 19),
        ("nims_fatigue.xlsx", "--target Fatigue", 437, 25),
        ("steel_guo_1000.csv", "--target tensile-strength", 1000, 29),
    ],
)
def test_real_files_as_their_authors_saved_them(run, data, name, options, rows, features):
    run(f"fit {options} --model m --method window --size 200 --search-seconds 0", data / "raw" / name)
    info = json.loads(run("info --model m --json").out)
    assert (info["rows_held"], len(info["features"])) == (rows, features)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Quality", 192, 24),
        ("Quality", 0, 1),
        ("StatusCode", "Good", "BadCommunicationError"),
        ("Good", True, False),
        ("Questionable", False, True),
    ],
)
def test_a_reading_of_bad_quality_is_missing(read, name, good, bad):
    long = CLEAN.melt("time", var_name="TagName").assign(
        vValue="", **{name: lambda each: np.where(each.index == 7, bad, good)}
    )
    assert_clean(read(long.to_csv(index=False))[0], CLEAN.assign(temp=CLEAN["temp"].mask(CLEAN.index == 7)))


def test_a_labs_long_table_keeps_its_limits_and_must_keep_to_one_unit(read):
    long = CLEAN.melt("time", var_name="Analysis", value_name="Result").assign(Sign="", Units="%")
    long.loc[7, "Sign"] = "<"
    assert read(long.to_csv(index=False))[0]["temp"][7] == CLEAN["temp"][7] / 2
    long.loc[9, "Units"] = "ppm"
    with pytest.raises(ValueError, match="'temp' is in ppm here"):
        read(long.to_csv(index=False))


def test_rows_that_sum_up_are_skipped_but_categories_of_those_names_are_not(read):
    sums = "Min,1,2,3\nMax,4,5,6\n"
    assert_clean(
        read(HEAD + sums + "".join(LINES[:9]) + "Subtotal,7,8,9\n" + "".join(LINES[9:]) + sums + "Std Dev,1,1,1\n")[0]
    )
    assert len(read(CLEAN.assign(time=["Min", "Max", "Mid"] * 40).to_csv(index=False), time=None)[0]) == 120


IDS = CLEAN.assign(time=[f"S{at}" for at in range(120)], remark="ok")[["time", "remark", "temp", "y"]].to_csv(
    index=False
)


@pytest.mark.parametrize(
    ("content", "time", "message"),
    [
        (TEXT.replace(LINES[5], LINES[5].replace(".", ",", 1)), "time", "line 7 has 5 cells, and the header 4"),
        (TEXT.replace(",", " "), "time", "line 2 has 5 cells, and the header 4"),
        (IDS.replace("S3,ok", 'S3,"').replace("S4,ok", 'S4,"'), None, "a quote on line 5 is not closed until line 6"),
        (IDS.replace("S0,", "S999,ok,pending,pending\nS0,"), None, "line 2.*'pending' is not a number"),
        (CLEAN.assign(time=TIMES.strftime("%H:%M")).to_csv(index=False), "time", "line 26.*passes midnight"),
        (with_cells("temp", {0: "5 MPa", 1: "5 mPa"}), "time", "is in mPa"),
    ],
    ids=range(6),
)
def test_lines_that_would_be_misread_are_refused_by_number(read, content, time, message):
    with pytest.raises(ValueError, match=message):
        read(content, time=time)
