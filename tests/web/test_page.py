"""The live page in Chromium. `test_report.py` covers what it shares with a report."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from support.server import Server
from tests.web.messages import HOUR
from tests.web.worlds import CLUB, MARKUP, START, arena, league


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


def test_a_young_stream_and_a_readers_place_in_a_large_one(page, pipeline, tmp_path):
    pipeline.start("worker")
    server = Server(pipeline).wait_until_ready()
    site, ballots = f"http://{server.address}/", league()
    pipeline.send("rankings", [("young", {"ranking": []}), *(("..", b) for b in ballots[:-1])])
    page.goto(f"{site}#stream=young")
    expect(page.locator(".intro")).to_contain_text("its records were rejected")
    for count in 1, 2, 3:
        server.post("young", "/ballots", {"ranking": ["a", "b"], "ts": START + count * 60_000})
        expect(page.locator(".intro")).to_contain_text(f"{count} ballot")
    for _ in "live", "loaded":
        expect(page.locator("#chart .line").first).to_have_attribute("d", re.compile("L.*L"))
        page.reload()
    expect(page.locator("#camps")).to_contain_text("rankdrift refit")

    page.goto(f"{site}#stream=..&page=2")
    expect(page.locator(".intro")).to_contain_text("2,999 ballots")
    club = rows(page).get_by_role("link", name=CLUB)
    club.evaluate("link => getSelection().selectAllChildren(link)")
    pipeline.send("rankings", [("..", ballots[-1])])
    expect(page.locator(".intro")).to_contain_text("3,000 ballots")
    assert page.evaluate("getSelection().toString()") == CLUB

    page.mouse.wheel(0, 700)
    page.wait_for_function("() => scrollY === 700")
    page.reload()
    page.wait_for_function("() => scrollY === 700")
    club.evaluate("link => link.click()")
    expect(page.locator("h1")).to_have_text(CLUB)
    assert page.evaluate("scrollY") == 0

    def get(route, **query):
        query = urlencode({"stream": "..", **query})
        return server.request("GET", f"/api/v1/streams/-/{route}?{query}").body

    server.wait_for(lambda: get("items")["events"] == 3000, "the standings")
    row, chances = get("items/-", item=CLUB), get("compare", a=CLUB, b="m110")
    expect(page.locator(".facts")).to_contain_text(f"{row['rank']}th")
    page.get_by_label("Find an opponent").fill("m110")
    shares = [chances[outcome] for outcome in ("win", "tie", "loss", "confidence")]
    words = ["<1%" if share < 0.01 else f"{share:.0%}" for share in shares if share]
    expect(page.locator(".chances td.figure")).to_have_text(words)
    page.go_back()
    page.wait_for_function("() => scrollY === 700")

    # A page of another origin frames the table.
    host = page.context.new_page()
    (tmp_path / "host.html").write_text(f'<iframe src="{site}#stream=..&embed=table"></iframe>')
    host.goto((tmp_path / "host.html").as_uri())
    expect(rows(host.frame_locator("iframe"))).to_have_count(20)
