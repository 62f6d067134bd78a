"""The page in Chromium: as a report, and live."""

import json
import re
from itertools import islice

import msgspec
import numpy as np
import pytest
from playwright.sync_api import expect

from rankdrift_producers.scenarios import label_examples, mixture_ballots
from support.arenas import name, races
from support.processes import run
from support.server import Server
from tests.web.messages import HOUR

MARKUP = "</script><img src=x onerror=alert(1)>$data"
REJECTED = [
    {"ranking": [1, 1], "voter": "private-voter", "ip": "private-address"},
    {"ranking": [1, 2], "ts": "private-time"},
]
START = 1_704_067_200_000  # 2024-01-01


def arena():
    """Hourly votes for 250 days. On day 150 the best falls far, the worst leaves, and one joins."""
    rng, strengths = np.random.default_rng(0), np.linspace(3, -3, 6)
    names = [MARKUP, "__proto__", *map(name, range(2, 6))]
    rankings = [[names[n] for n in row] for row in races(strengths, 3600, 2, rng)]
    names[5], strengths[[0, 5]] = "newcomer", (-5, 5)
    rankings += [[names[n] for n in row] for row in races(strengths, 2400, 2, rng)]
    return [{"ranking": own, "ts": START + n * HOUR} for n, own in enumerate(rankings)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    streams = {
        f"arena {MARKUP}": arena(),
        "survey": [*msgspec.to_builtins([*islice(mixture_ballots(5), 1500)]), *REJECTED],
        "shop": msgspec.to_builtins([*islice(label_examples(), 300)]),
    }
    lines = (json.dumps({"stream": key, **own}) for key, all_ in streams.items() for own in all_)
    path = tmp_path_factory.mktemp("report") / "report.html"
    run("rankdrift", "replay", "-", "--report", path, input="\n".join(lines), check=True)
    return path.as_uri()


def rows(page):
    return page.locator(".standings tbody tr")


def test_a_leaderboard_with_its_past_and_its_alerts(page, report):
    page.goto(report)
    expect(page.locator(".streams tbody tr")).to_have_count(3)
    page.get_by_label("Search streams").fill("ARENA")
    expect(page.locator(".streams tbody tr")).to_have_count(1)
    page.get_by_role("link", name="arena").click()
    expect(page.locator("h1")).to_have_text(f"arena {MARKUP}")
    expect(page.locator(".lead")).to_contain_text("newcomer leads")

    page.get_by_label("From").fill("2024-05-01")
    expect(page.locator("#leaderboard .note")).to_contain_text("Moves are since 1 May 2024")
    expect(rows(page).first).to_contain_text("newcomernew")
    expect(rows(page).last).to_contain_text(f"6{MARKUP}▼ 5")
    expect(page.locator("#changes li")).to_contain_text(
        ["1st to 6th", "newcomer at 1st", "m005 was"]
    )
    sentence = re.escape(MARKUP) + r" fell from 1st to \w+, starting about (29|30|31) May 2024\."
    expect(page.locator("#alerts")).to_contain_text(re.compile(sentence))
    assert page.locator("#chart .mark").count() == page.locator(".alerts li").count()
    page.get_by_role("link", name="Show 1 inactive item").click()
    expect(page.locator("table.inactive tbody tr > *")).to_contain_text(["m005", "29 May 2024"])
    assert page.locator("img").count() == 0

    shared, text = page.url, page.locator("main").inner_text()
    page.goto("about:blank")
    page.goto(shared)
    expect(page.locator("main")).to_have_text(text, use_inner_text=True)


def test_camps_errors_rejections_and_a_stream_without_dates(page, report):
    page.goto(f"{report}#stream=survey")
    expect(page.locator(".camps ol")).to_have_text(["ABCDE", "EDCBA"])
    share, lower, upper = map(
        int, re.findall(r"(\d+)%", page.locator(".camps p").first.inner_text())
    )
    assert lower < min(share, 60) <= max(share, 60) < upper
    expect(page.locator(".disputes li").first).to_have_text(
        "Camp 1 prefers A to E; camp 2 the reverse."
    )
    expect(page.locator("#rejected")).to_contain_text("lists '1' more than once")
    expect(page.locator("#rejected li")).to_have_count(2)
    assert "private-" not in page.content()
    expect(page.locator("#changes")).to_contain_text("From ballot 1,400 to ballot 1,500")
    page.goto(f"{report}#stream=shop")
    expect(page.locator("#predictions strong")).to_have_count(2)
    ours, constant = (
        int(text[:-1]) for text in page.locator("#predictions strong").all_inner_texts()
    )
    assert ours < constant
    page.goto(f"{report}#stream=nothing")
    expect(page.locator("main")).to_contain_text("No stream has this name")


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
    expect(page.locator("#chart .line.chosen")).to_have_count(1)
    expect(page.locator(".standings tr.chosen a")).to_be_focused()


def test_it_fits_a_phone_in_light_and_dark(page, report):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(report)
    for address in page.locator(".streams a").evaluate_all("links => links.map(a => a.href)"):
        for own in report, address:
            page.goto(own)
            expect(page.locator("section:visible").first).not_to_contain_text("Loading")
            page.wait_for_function("() => !document.body.innerText.includes('Loading')")
            assert page.evaluate("document.documentElement.scrollWidth") == 340
    colours = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours == ["rgb(245, 246, 248)", "rgb(16, 19, 25)"]


def test_corrections_show_live_down_to_the_last_ballot(page, pipeline):
    pipeline.start("worker")
    server = Server(pipeline).wait_until_ready()
    ballots = [ballot | {"voter": "eve"} for ballot in arena()[:240]]
    pipeline.send("rankings", [("s", ballot) for ballot in ballots])
    page.goto(f"http://{server.address}/#stream=s&last=All")
    expect(page.locator(".intro")).to_contain_text("reach back 240 ballots, to 1 January 2024")
    server.post("s", "/changes", {"rename": "m002", "to": "pseudonym"})
    server.post("s", "/changes", {"hide": "m003"})
    expect(rows(page)).to_have_count(5)
    expect(page.locator("#chart")).to_contain_text("pseudonym")
    expect(page.locator("main")).not_to_contain_text(re.compile("m002|m003"))

    server.post("s", "/changes", {"ban": "eve"})
    expect(page.locator("#leaderboard")).to_contain_text("No ballot counts now")
    expect(page.locator("#chart .line")).to_have_count(5)
    assert "NaN" not in page.locator("main").inner_html()
    later = [{"ranking": ["x", "y"], "ts": START + day * 24 * HOUR} for day in range(12, 16)]
    server.post("s", "/ballots", later)
    expect(page.locator(".intro")).to_contain_text("4 ballots · 2 items")
    expect(page.locator("#changes")).to_contain_text("From 1 January 2024 to 16 January 2024")


def test_it_updates_live_and_outlives_its_server(page, pipeline):
    pipeline.start("worker")
    server = Server(pipeline)
    stream, ballots = f"a/{MARKUP}", arena()
    page.goto(f"http://{server.address}/")
    expect(page.locator("main")).to_contain_text("No streams yet")
    pipeline.send("rankings", [(stream, own) for own in ballots[:3000]])
    page.get_by_role("link", name="a/").click()
    expect(page.locator(".intro")).to_contain_text("3,000 ballots")
    expect(page.locator("#status")).to_have_text("Live")

    page.get_by_role("link", name="Ranks").click()
    pipeline.send("rankings", [(stream, own) for own in [*ballots[3000:5000], {"ranking": []}]])
    expect(page.locator(".intro")).to_contain_text("5,000 ballots")
    expect(page.get_by_role("link", name="Ranks")).to_be_focused()
    page.get_by_role("link", name="All", exact=True).click()
    expect(page.locator("#alerts")).to_contain_text("fell from 1st")
    expect(page.locator("#rejected")).to_contain_text("empty_ranking")

    assert server.process.stop() == 0
    expect(page.locator("#status")).to_contain_text("Disconnected")
    expect(rows(page).first).to_contain_text("newcomer")
    pipeline.send("rankings", [(stream, own) for own in ballots[5000:]])
    Server(pipeline, server.address.split(":")[1])
    expect(page.locator(".intro")).to_contain_text("6,000 ballots")
    expect(page.locator("#status")).to_have_text("Live")
