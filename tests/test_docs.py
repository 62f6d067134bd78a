"""The manual lists every name that users program against, and its links lead somewhere."""

import re
from dataclasses import fields

import pytest

import rankdrift
from docs import build_reference
from rankdrift import Consensus, Corrected, Drift, History, Mixture, Prediction, Rejected
from rankdrift.files.options import FileOptions, flag
from rankdrift.messages.rejections import Reason
from rankdrift.settings.load import KEYS
from rankdrift.settings.sources import SourceSettings
from support.processes import ROOT

PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
]


def names_in(*pages):
    return {
        name
        for page in pages
        for name in re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text())
    }


def test_every_setting_is_listed_once():
    page = (ROOT / "docs/settings.md").read_text()
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", page, re.M)))
    assert sorted(listed) == sorted(KEYS)
    assert set(SourceSettings.__struct_fields__) - names_in("ingest.md") == set()


def test_the_reference_is_what_the_docstrings_say_of_every_public_name():
    page = build_reference.PAGE.read_text(encoding="utf-8")
    assert page == build_reference.build(), "run: python docs/build_reference.py"
    assert set(re.findall(r"^### (\w+)$", page, re.M)) == set(rankdrift.__all__)


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_pages_for_contributors_name_files_that_exist(page):
    paths = re.findall(r"`(?:python )?([\w/]+\.(?:py|md|toml))`", (ROOT / page).read_text())
    files = [str(path) for folder in ROOT.glob("[a-z]*") for path in [folder, *folder.rglob("*.*")]]
    assert [path for path in paths if not any(file.endswith(f"/{path}") for file in files)] == []
    assert len(paths) > 10


def test_every_file_flag_is_listed():
    listed = re.findall(r"`(--[a-z-]+)", (ROOT / "docs/files.md").read_text())
    assert {flag(field.name) for field in fields(FileOptions)} - set(listed) == set()


def test_every_rejection_code_is_listed():
    assert set(Reason) - names_in("sending.md") == set()


@pytest.mark.parametrize(
    "message", [Consensus, Corrected, Drift, History, Mixture, Prediction, Rejected]
)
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
