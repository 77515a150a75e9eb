"""Each job on the service's page, in a real browser."""

import re
import shutil
from io import BytesIO

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.server import running
from livesvm import TableModel, load
from tests.browser import PHONE, chromium, figure, other_site, point_at, scrolls_sideways, tile, traces, watched_page
from tests.plant import DATED, PREDICTED, TARGET, quick, results

TOKEN = "opening"
WAITING = DATED[260:270]
LOWEST = 420
HOSTILE = "<img src=x onerror=alert(1)><a href='/info'>&amp;</a><b>%{x}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def mill_file(tmp_path_factory):
    model = quick(time="time", group="grade", spec=[f"{TARGET}={LOWEST}:"]).fit(DATED[:200])
    for start in 200, 220, 240:
        model.predict(DATED[start : start + 20].drop(columns=TARGET), log=True)
        model.update(results(DATED[start : start + 20]), source=f"lab {start}.csv")
    model.predict(WAITING.drop(columns=TARGET), log=True)
    model.save(path := tmp_path_factory.mktemp("made") / "mill.lsvm")
    return path


@pytest.fixture(scope="module")
def served(tmp_path_factory, mill_file):
    path = tmp_path_factory.mktemp("served") / "mill.lsvm"
    shutil.copy(mill_file, path)
    with running(path) as (_, client):
        yield path, client


@pytest.fixture
def path(served, mill_file):
    path, _ = served
    shutil.copy(mill_file, path.with_name("fresh")).replace(path)
    return path


@pytest.fixture
def client(served):
    return served[1]


@pytest.fixture
def page(browser, client, path):
    asked = []
    with watched_page(browser, str(client.base_url)) as page:
        page.on("request", lambda request: request.url.endswith("/predict") and asked.append(request.post_data_json))
        yield page
    assert all(body["log"] is False for body in asked)  # even where the service logs by default


def put_in_place(model, path):
    model.save(path.with_name("other"))
    path.with_name("other").replace(path)


def opened(page):
    page.goto("/")
    expect(page.locator("#checked")).to_contain_text("Checked at")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def explain(page, row_id):
    page.fill("#row-id", row_id)
    press(page, "Explain")


def choose_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/vnd.ms-excel", "buffer": content})


def test_the_trend_the_error_and_the_waiting_rows_are_the_models(page, path):
    model = load(path)
    points = model.trend(200)[TARGET]
    opened(page)
    drawn = traces(page)
    assert drawn["Predicted"]["y"] == pytest.approx([point["predicted"] for point in points])
    assert drawn["Likely range"]["y"][-3:-1] == pytest.approx([points[-1]["low"], points[-1]["high"]])
    assert set(drawn["Spec limit"]["y"]) == {LOWEST, None}
    assert max(drawn["Result out of spec"]["y"]) < LOWEST <= min(filter(None, drawn["Result"]["y"]))
    expect(page.locator("#chart .xtick").first).to_contain_text("Jan")
    page.select_option("#group", "SPHC")
    assert traces(page)["Predicted"]["customdata"] == [point["id"] for point in points if point["group"] == "SPHC"]

    health = model.status(interface="http")["targets"][TARGET]
    expect(page.locator("#health")).to_contain_text(health["verdict"]["words"])
    assert figure(tile(page, "Typical error")) == pytest.approx(health["recent"]["rmse"], rel=0.01)
    expect(page.locator("#health .bars li")).to_have_count(1 + len(health["baselines"]))
    expect(page.locator("#waiting")).to_contain_text("10 rows")
    press(page, "Show more")
    expect(page.locator("#waiting td button")).to_have_text(WAITING["coil"].tolist()[::-1])


def test_a_row_is_explained_from_the_chart_the_waiting_list_or_its_id(page, path):
    before = path.read_bytes()
    shown = page.locator("#explanation")
    opened(page)
    point_at(page, "Predicted", -1)
    page.mouse.down()
    page.mouse.up()
    expect(shown.locator(".subject")).to_have_text("coil C00270")
    press(page, "C00268")
    expect(shown.locator(".subject")).to_have_text("coil C00268")
    explain(page, "C00007")
    expect(shown.locator(".subject")).to_have_text("coil C00007")

    expected = load(path).predict(DATED[6:7], explain=True).iloc[0]
    assert figure(tile(shown, "Predicted")) == pytest.approx(expected[PREDICTED], abs=0.06)
    carbon = shown.locator(".bars li", has_text="carbon").inner_text().split()[-1]
    assert float(carbon.replace("−", "-")) == pytest.approx(expected[f"{TARGET}_from_carbon"], abs=0.06)
    expect(shown).to_contain_text("as it stands now")
    expect(shown.locator("tbody tr")).to_have_count(5)
    expect(shown.locator("tbody")).not_to_contain_text("C00007")
    expect(page.locator("#inputs").get_by_label("carbon")).to_have_value(str(DATED["carbon"][6]))
    explain(page, "absent")
    expect(shown).to_contain_text("No row with the id 'absent'")
    assert path.read_bytes() == before


def test_what_if_and_what_to_change_store_nothing(page, path):
    before = path.read_bytes()
    row = DATED[269:270].assign(coiling_temperature=640.0)
    expected = load(path).predict(row).iloc[0]
    opened(page)
    press(page, "C00270")
    expect(page.locator("#start")).to_contain_text("C00270")
    coiling = page.locator("#inputs").get_by_label("coiling_temperature")
    coiling.fill("2000")
    press(page, "Predict")
    expect(page.locator("#tried")).to_contain_text(re.compile("Unusual.*coiling_temperature"))
    coiling.fill("640")
    expect(page.locator("#tried")).to_be_empty()
    press(page, "Predict")
    assert figure(tile(page.locator("#tried"), "Predicted")) == pytest.approx(expected[PREDICTED], abs=0.06)
    expect(tile(page.locator("#tried"), "Chance in spec")).to_contain_text("%")

    suggested = page.locator("#suggested")
    aim = round(expected[PREDICTED] + 5)
    page.fill("#aim-low", str(aim))
    press(page, "Suggest a change")
    expect(suggested).to_contain_text("Tick at least one")
    page.locator("#vary").get_by_label("coiling_temperature").check()
    press(page, "Suggest a change")
    assert figure(tile(suggested, "After the change")) >= aim - 0.06
    assert figure(suggested.locator("td").last) < 640
    expect(suggested).to_contain_text("need not be cause and effect")
    assert path.read_bytes() == before


def test_a_lab_file_is_previewed_added_and_undone(page, path):
    def waiting():
        return len(load(path).rows(waiting=True))

    preview = page.locator("#preview")
    opened(page)
    choose_file(page, "wrong.csv", f"coil,{TARGET}\nC00261,soon\n".encode())
    expect(preview.get_by_role("alert")).to_contain_text("soon")
    lab = results(WAITING[:6]).assign(prüfer="Müller")
    choose_file(page, "lab.csv", lab.to_csv(index=False, sep=";", decimal=",").encode("cp1252"))
    expect(preview.get_by_role("alert")).to_contain_text("lab.csv is not utf-8 text")
    page.select_option("#encoding", "cp1252")
    for words in "6 results filled in", "not 'prüfer'", "lab.csv has 6 rows", "Müller":
        expect(preview).to_contain_text(words)
    press(page, "Cancel")
    expect(preview).to_be_empty()
    assert waiting() == 10

    results(WAITING[:7]).to_excel(workbook := BytesIO(), index=False)
    choose_file(page, "lab.xlsx", workbook.getvalue())
    press(page, "Add to the model")
    expect(page.locator("#history li").first).to_contain_text("Data added from lab.xlsx7 results filled in")
    expect(page.locator("#waiting")).to_contain_text("3 rows")

    press(page, "Undo the last change…")
    expect(page.locator("#undoing")).to_contain_text("lab.xlsx")
    assert waiting() == 3
    press(page, "Undo it")
    expect(page.locator("#history .undone")).to_contain_text("lab.xlsx")
    assert waiting() == 10


def test_undo_takes_only_the_change_that_was_shown(page, path, client):
    opened(page)
    press(page, "Undo the last change…")
    expect(page.locator("#undoing")).to_contain_text("lab 240.csv")
    client.post("/learn", json={"lab": results(WAITING[:1]).to_dict("records")}).raise_for_status()
    press(page, "Undo it")
    expect(page.locator("#undoing")).to_contain_text("Nothing was undone")
    assert load(path).history()[-1]["kind"] == "update"


def test_it_refreshes_itself_keeps_what_is_typed_and_says_when_it_cannot(page, path, client):
    page.clock.install()
    opened(page)
    expect(page.locator("#alarms")).to_have_text("No alarms.")
    page.locator("#inputs").get_by_label("carbon").fill("0.123")
    stuck = DATED[270:330].assign(coiling_temperature=611.0)
    client.post("/learn", content=stuck.to_csv(index=False), headers={"content-type": "text/csv"}).raise_for_status()
    page.clock.fast_forward("00:11")
    expect(page.locator("#alarms")).to_contain_text(re.compile("A sensor is stuck.*coiling_temperature"))
    expect(page.locator("#alarms .technical").first).to_contain_text("POST /retune")
    expect(page.locator("#health .message")).to_contain_class("caution")
    expect(page.locator("#history li").first).to_contain_text("60 rows added")
    expect(page.locator("#inputs").get_by_label("carbon")).to_have_value("0.123")

    page.route("**/status", lambda route: route.abort())
    page.clock.run_for("00:21")
    expect(page.locator("#offline")).to_contain_text("does not answer. What you see is from")
    page.unroute("**/status")
    page.clock.run_for("00:21")
    expect(page.locator("#offline")).to_be_hidden()


def test_hostile_text_stays_text_and_fits_a_phone(page, path):
    def marked(name):
        return f"{name} {HOSTILE}"

    table = DATED[:150].drop(columns="time").assign(**{"__proto__": DATED["thickness"]}).drop(columns="thickness")
    table[["coil", "grade"]] = table[["coil", "grade"]].map(marked)
    table["class"] = np.where(table[TARGET] > LOWEST, f"<b>{HOSTILE}", "<i>low</i>")
    table = table.rename(columns=lambda name: name if name == "__proto__" else marked(name))
    targets = [marked(TARGET), marked("class")]
    model = quick(targets, marked("coil"), group=marked("grade")).fit(table[:120])
    model.update(table[120:145], source=HOSTILE)
    model.predict(table[145:].drop(columns=targets), log=True)
    put_in_place(model, path)
    page.set_viewport_size(PHONE)
    opened(page)
    point_at(page, "Predicted", -1)
    expect(page.locator("#chart .hovertext")).to_contain_text(marked("coil")[:30])
    press(page, marked("C00150"))
    expect(page.locator("#explanation .subject")).to_contain_text(marked("C00150"))
    expect(page.locator("#explanation .bars")).to_contain_text("__proto__")
    press(page, "Predict")
    expect(tile(page.locator("#tried"), "Predicted")).to_be_visible()
    choose_file(page, "<b>lab<i>.csv", table[145:].drop(columns=table.columns[1:-3]).to_csv(index=False).encode())
    expect(page.locator("#preview table")).to_contain_text(marked("C00146"))
    expect(page.locator("#history")).to_contain_text(HOSTILE)
    assert not scrolls_sideways(page)

    page.select_option("#target", marked("class"))
    expect(page.locator("#chart .ytick").last).to_have_text("<i>low</i>")
    expect(tile(page.locator("#explanation"), "Chance of that")).to_contain_text("%")
    expect(page.locator("#aiming")).to_be_hidden()
    assert page.locator("main img, main a, main [onerror]").count() == 0
    assert not scrolls_sideways(page)


@pytest.mark.parametrize(("key", "row_id"), [(None, "7"), (["coil", "grade"], f"C00008|{DATED['grade'][7]}")])
def test_a_new_model_with_no_time_group_or_spec(page, path, key, row_id):
    table = DATED[:80].drop(columns=["time"] if key else ["time", "coil"])
    put_in_place(TableModel(TARGET, key, search_seconds=0).fit(table), path)
    opened(page)
    expect(page.locator("#waiting")).to_have_text("No row is waiting.")
    expect(page.locator("#group")).to_be_hidden()
    assert traces(page)["Result"]["y"] == table[TARGET].tolist()
    explain(page, row_id)
    assert figure(tile(page.locator("#explanation"), "Result")) == table[TARGET][7]
    press(page, "Use typical values")
    press(page, "Predict")
    expect(page.locator("#tried dt")).to_have_text(["Predicted", "Likely range"])
    press(page, "Undo the last change…")
    expect(page.locator("#undoing")).to_contain_text("it made the model")


def test_both_pages_ask_for_the_token(browser, mill_file):
    def sign_in(token):
        page.get_by_label("Token").fill(token)
        press(page, "Open")

    with running(mill_file, "--token", TOKEN) as (_, client):
        with watched_page(browser, str(client.base_url)) as page:
            page.goto("/")
            sign_in("wrong")
            expect(page.get_by_role("alert")).to_have_text("That is not the token.")
            assert TARGET not in page.content()
            sign_in(TOKEN)
            expect(page.locator("#waiting")).to_contain_text("C00270")
            opened(page)  # again, without being asked
        with watched_page(browser, str(client.base_url)) as page:
            page.goto("/docs")
            predict = page.locator(".opblock", has_text="/predict")
            expect(predict).to_be_visible()
            expect(page.get_by_text("InputRow")).to_have_count(0)
            sign_in(TOKEN)
            expect(page.get_by_text("InputRow")).to_be_visible()
            predict.get_by_text("/predict").click()
            press(page, "Try it out")
            press(page, "Execute")
            expect(predict.locator(".live-responses-table")).to_contain_text(PREDICTED)


def test_another_site_can_neither_change_the_model_nor_frame_the_page(browser, client, path):
    before = path.read_bytes()
    html = f"""<iframe name="framed" src="{client.base_url}/"></iframe>
        <form method="post" enctype="text/plain" action="{client.base_url}/undo"><input name='{{"a":"' value='"}}'>"""
    attempts = """async (origin) => {
        const outcomes = [];
        for (const [route, type, body] of [["undo", "application/json", "{}"], ["learn", "text/csv", "coil\\nnew"]]) {
            for (const mode of ["cors", "no-cors"]) {
                const sent = fetch(`${origin}/${route}`, {method: "POST", mode, body, headers: {"Content-Type": type}});
                outcomes.push(await sent.then((response) => response.type, () => "blocked"));
            }
        }
        return outcomes;
    }"""
    with other_site(html) as address, browser.new_page() as page:
        page.goto(address)
        assert page.frame_locator("iframe").locator("#chart").count() == 0
        assert page.evaluate(attempts, str(client.base_url)) == ["blocked", "opaque"] * 2
        with page.expect_response("**/undo") as answer:
            page.evaluate("document.forms[0].submit()")
        assert answer.value.status == 403
    assert path.read_bytes() == before
