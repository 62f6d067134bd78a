"""The page in Chromium, as a report."""

import csv
import json
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from support.processes import run
from tests.web import worlds
from tests.web.worlds import CLUB, LONG, MARKUP

ARENA = f"arena {MARKUP}"
SETTINGS = """
[streams.daily]
history_every = "1d"
alerts = false
forgetting = 1
[streams.level]
forgetting = 1
[streams.factions]
components = 3
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    streams = {
        "bad": [{"ranking": []}],
        ARENA: worlds.arena(),
        "daily": worlds.daily(),
        "factions": worlds.factions(),
        "islands": worlds.islands(),
        "league": worlds.league(),
        "level": [{"ranking": [*order]} for order in ("abc", "bac") * 10],
        "poll": worlds.poll(),
        "survey": worlds.survey(),
        "shop": worlds.shop(),
    }
    lines = (json.dumps({"stream": key, **event}) for key in streams for event in streams[key])
    folder = tmp_path_factory.mktemp("report")
    (folder / "votes.jsonl").write_text("\n\n" + "\n".join(lines))
    (folder / "settings.toml").write_text(SETTINGS)
    flags = "--report", folder / "report.html", "--config", folder / "settings.toml"
    run("rankdrift", "replay", folder / "votes.jsonl", *flags, check=True)
    return (folder / "report.html").as_uri()


def rows(page):
    return page.locator(".standings tbody tr")


def test_a_leaderboard_with_its_past_and_its_alerts(page, report):
    page.goto(report)
    page.get_by_label("Search streams").fill("ARENA")
    expect(page.locator(".streams tbody tr")).to_have_count(1)
    page.get_by_role("link", name="arena").click()
    expect(page.locator("h1")).to_have_text(ARENA)
    expect(page.locator(".lead")).to_contain_text("newcomer leads")
    is_clear = "leads, clear of" in page.locator(".lead").inner_text()
    assert is_clear == (rows(page).first.locator("td.quiet").first.inner_text() == "1")

    page.get_by_label("From").fill("2024-05-01")
    expect(page.locator("#leaderboard .note")).to_contain_text("Moves are since 1 May 2024")
    expect(rows(page).first).to_contain_text("newcomernew")
    expect(rows(page).last).to_contain_text(f"6{MARKUP}▼ 5")
    expect(page.locator("#changes li")).to_contain_text(
        ["1st to 6th", "newcomer at 1st", "m005 was"]
    )
    sentence = re.escape(MARKUP) + r" fell from 1st to 6th, starting about (29|30|31) May 2024\."
    expect(page.locator("#alerts")).to_contain_text(re.compile(sentence))
    assert page.locator("#chart .mark").count() == page.locator(".alerts li").count()
    flag = page.locator("#chart a", has=page.locator(".mark-label"), has_text=MARKUP)
    alert = page.locator(".alerts").get_by_role("link", name=MARKUP).last
    assert "item=" in flag.get_attribute("href") == alert.get_attribute("href")
    assert page.locator("img").count() == 0

    shared, text = page.url, page.locator("main").inner_text()
    page.goto("about:blank")
    page.goto(shared)
    expect(page.locator("main")).to_have_text(text, use_inner_text=True)

    page.get_by_role("link", name="3 months").click()
    expect(page.get_by_label("From")).to_have_value("2024-06-07")
    page.get_by_label("to", exact=True).fill("2024-04-30")
    expect(page.locator(".period .warning")).to_contain_text("start is after its end")
    page.get_by_label("to", exact=True).blur()
    expect(page.get_by_label("From")).to_have_value("2024-06-07")
    page.get_by_label("From").fill("2023-12-01")
    expect(page.locator(".lead")).to_have_text(f"{MARKUP} led on 30 April 2024.")
    expect(page.get_by_label("to", exact=True)).to_have_value("2024-04-30")
    expect(rows(page).locator("th")).to_contain_text([MARKUP, "__proto__", "m002", "m005"])
    expect(page.locator("#leaderboard")).not_to_contain_text("newcomer")


def test_changes_belong_to_their_day_and_start_from_a_steady_order(page, report):
    def fallers(first, last):
        page.goto(f"{report}#stream=daily&since=2024-01-{first:02}&until=2024-01-{last:02}")
        expect(page.locator("#changes .note")).to_contain_text(f"to {last} January")
        return set(page.locator("#changes li:has(.down) a").all_inner_texts())

    days = {day: fallers(day, day) for day in (5, 6, 7, 10)}
    assert days == {5: set(), 6: {LONG[0]}, 7: set(), 10: {*LONG}}
    # By the first ballot alone, c fell from 1st.
    assert "c" not in fallers(1, 9)
    expect(page.locator("#changes")).to_contain_text("the order was still settling")
    expect(page.locator("#alerts")).to_have_text(re.compile("Alerts are off"))


def test_any_item_is_found_and_has_its_own_view(page, report):
    page.goto(f"{report}#stream=league&last=All")
    expect(page.locator(".effects tbody")).to_have_text(re.compile(r"^home\+0\.[4-9]"))
    assert page.locator(".new").count() == 0
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all 120 items").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        table = {row["item"]: row for row in csv.DictReader(file)}
    assert (len(table), int(table[CLUB]["rank"]) > 100) == (120, True)

    page.get_by_label("Search items").fill("JULIA")
    expect(rows(page)).to_have_count(1)
    page.get_by_role("link", name="Elo").click()
    rows(page).get_by_role("link").click()
    games = [b["ranking"] for b in worlds.league() if CLUB in repr(b["ranking"])]
    record = [sum(game[0] == CLUB for game in games), sum(len(game) == 1 for game in games)]
    expect(page.locator(".facts strong")).to_have_text(
        [
            f"{table[CLUB]['rank']}th",
            f"{float(table[CLUB]['rating']):.0f}",
            " \N{EN DASH} ".join(map(str, [*record, len(games) - sum(record)])),
            str(len(games)),
        ]
    )
    assert page.locator("#chart .line.chosen").get_attribute("d").count("L") > 20
    page.get_by_label("Find an opponent").fill("m000")
    expect(page.locator(".chances td.figure")).to_have_text(
        ["<1%", re.compile("%"), re.compile(r"9\d%"), "<1%"]
    )


def test_provisional_items_and_groups_that_never_met(page, report):
    page.goto(f"{report}#stream=islands&embed=table")
    expect(page.locator(".warning")).to_contain_text("2 groups that never met")
    expect(page.locator("section:visible")).to_have_id("leaderboard")
    groups = dict(text.split(" ", 1) for text in rows(page).locator("th").all_inner_texts())
    assert groups["a"] == groups["b"] != groups["y"] == groups["z"]
    page.get_by_role("link", name="1 provisional").click()
    expect(rows(page).get_by_role("link")).to_have_text(["=visitor()"])
    page.goto(f"{report}#stream=islands&item=a&versus=z")
    expect(page.locator(".chances")).to_contain_text("in groups that never met")


def test_camps(page, report):
    page.goto(f"{report}#stream=survey")
    expect(page.locator(".camps ol")).to_have_text(["ABCDE", "EDCBA"])
    share, lower, upper = map(
        int, re.findall(r"(\d+)%", page.locator(".camps p").first.inner_text())
    )
    assert lower < min(share, 60) <= max(share, 60) < upper
    expect(page.locator(".disputes li").first).to_have_text(
        "Camp 1 prefers A to E; camp 2 the reverse."
    )
    page.goto(f"{report}#stream=factions")
    expect(page.locator("#camps")).to_contain_text("3 camps show in the last 450 ballots")
    assert len(set(page.locator(".camps ol").all_inner_texts())) == 3
    compared = re.findall(r"Camp (\d) prefers .*; camp (\d)", page.locator("#camps").inner_text())
    assert set(compared) == {("1", "2"), ("1", "3"), ("2", "3")}


def test_it_says_what_is_so_of_unusual_streams(page, report):
    page.goto(f"{report}#stream=survey")
    expect(page.locator("#rejected")).to_contain_text("lists '1' more than once")
    expect(page.locator("#rejected li")).to_have_count(2)
    assert "private-" not in page.content()
    expect(page.locator("#changes")).to_contain_text("From ballot 1,400 to ballot 1,500")

    page.goto(f"{report}#stream=poll&last=All")
    expect(page.locator(".alerts li").first).to_contain_text("a fell from 1st to 6th")

    page.goto(f"{report}#stream=level")
    expect(page.locator(".lead")).to_have_text("a and b are level at the top.")
    expect(rows(page)).to_contain_text([re.compile(r"^=1a.*2\.50"), "=1b", re.compile(r"1\.00")])
    expect(page.locator("#camps")).to_contain_text("only for its 5 largest streams")
    expect(page.locator("details")).to_contain_text("earns 1, and 1 more for each item below")

    page.goto(f"{report}#stream=shop")
    expect(page.locator("#predictions strong").first).to_have_text(re.compile(r"^9\d%$"))
    expect(page.locator("#predictions")).to_contain_text("399 checked predictions")

    page.goto(report)
    page.locator("#rejected").get_by_role("link", name="bad").click()
    expect(page.locator(".intro")).to_contain_text("its records were rejected")
    expect(page.locator("#rejected")).to_contain_text("empty_ranking at line 3 of votes.jsonl")
    page.goto(f"{report}#stream=nothing")
    expect(page.locator("main")).to_contain_text("No stream has this name")


def test_it_draws_in_frames_of_no_width(page, report, tmp_path):
    frames = ("display: none", "daily"), ("width: 60px", "survey"), ("width: 0", "shop")
    host = tmp_path / "host.html"
    host.write_text(
        "".join(f'<iframe style="{s}" src="{report}#stream={n}"></iframe>' for s, n in frames)
    )
    page.goto(host.as_uri())
    for frame in page.frames[1:]:
        expect(frame.locator(".line").first).to_be_attached()
    page.evaluate("document.querySelector('iframe').style = 'width: 900px'")
    expect(page.frames[1].locator("#chart .label")).to_have_count(3)
    assert len(set(page.frames[1].locator("#chart .label").all_text_contents())) == 3


def test_it_fits_a_phone_in_light_and_dark(page, report):
    page.set_viewport_size({"width": 340, "height": 700})
    screens = {
        "": ".streams",
        urlencode({"stream": ARENA, "last": "All"}): ".alerts",
        "stream=league&item=m110": ".chances",
        "stream=survey": ".camps",
        "stream=shop": "#predictions",
        "stream=daily": ".standings",
    }
    for address, part in screens.items():
        page.goto(f"{report}#{address}")
        expect(page.locator(part)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 340

    expect(rows(page)).to_have_count(3)
    lines_of_each_word = """cells => cells.flatMap(cell => {
        const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), counts = [];
        while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[a-z]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            counts.push(range.getClientRects().length);
        }
        return counts;
    })"""
    assert set(rows(page).locator("th").evaluate_all(lines_of_each_word)) == {1}
    colours = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours == ["rgb(245, 246, 248)", "rgb(16, 19, 25)"]


def test_it_works_by_keyboard(page, report):
    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    page.goto(report)
    tab_to(".streams a")
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_count(6)
    tab_to(".frame")
    page.keyboard.press("End")
    expect(page.locator(".readout")).to_contain_text("6 September 20241st newcomer")
    tab_to(".standings a")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("newcomer")
    expect(page.locator("#chart .line.chosen")).to_have_count(1)
    expect(page.locator("main")).to_be_focused()
