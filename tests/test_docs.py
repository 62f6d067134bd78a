"""The manual lists every name that users program against, and its links lead somewhere."""

import re
from dataclasses import fields

import pytest

from rankdrift import Consensus, Drift, History, Mixture, Prediction, Rejected
from rankdrift.files.options import FileOptions, flag
from rankdrift.messages.rejections import Reason
from rankdrift.settings.load import KEYS
from rankdrift.settings.sources import Source
from support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def names_in(*pages):
    return {
        name
        for page in pages
        for name in re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text())
    }


def test_every_setting_is_listed():
    assert set(KEYS) - names_in("settings.md", "mixture.md", "ingest.md", "serve.md") == set()
    assert set(Source.__struct_fields__) - names_in("ingest.md") == set()


def test_every_file_flag_is_listed():
    listed = re.findall(r"`(--[a-z-]+)", (ROOT / "docs/files.md").read_text())
    assert {flag(field.name) for field in fields(FileOptions)} - set(listed) == set()


def test_every_rejection_code_is_listed():
    assert set(Reason) - names_in("sending.md") == set()


@pytest.mark.parametrize("message", [Consensus, Drift, History, Mixture, Prediction, Rejected])
def test_every_output_field_is_listed(message):
    assert set(message.__struct_fields__) - names_in("results.md") == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{path}#{anchor}"
