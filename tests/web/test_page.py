"""The live page in Chromium. `test_report.py` covers what it shares with a report."""

import re

from playwright.sync_api import expect

from support.server import Server
from tests.web.messages import HOUR
from tests.web.worlds import MARKUP, START, arena


def rows(page):
    return page.locator(".standings tbody tr")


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
