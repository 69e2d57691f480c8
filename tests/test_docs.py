"""Stale docs fail the build."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PROTOCOL = (ROOT / "docs/protocol.md").read_text()
SCHEMA = json.loads((ROOT / "docs/protocol.schema.json").read_text())
SETTINGS_TYPES = {"Settings", "ProviderSettings", "McpServerSettings"}


def missing_from(page, type_names):
    fields = {field for name in type_names for field in SCHEMA["$defs"][name]["properties"]}
    return fields - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", page)))))


def test_the_schema_is_that_of_the_code():
    fresh = json.loads(subprocess.check_output([sys.executable, ROOT / "scripts/schema.py"]))
    assert fresh == SCHEMA, "run: python scripts/schema.py > docs/protocol.schema.json"


def test_the_protocol_page_has_exactly_the_servers_messages():
    source = "".join(path.read_text() for path in (ROOT / "agent_lsp/server").rglob("*.py"))
    assert set(re.findall(r"`(agent/\w+)`", PROTOCOL)) == set(re.findall(r'"(agent/\w+)"', source))


def test_the_protocol_page_names_every_field_and_event():
    assert not missing_from(PROTOCOL, SCHEMA["$defs"].keys() - SETTINGS_TYPES - {"Epoch"})
    kinds = [one["properties"]["type"] for name, one in SCHEMA["$defs"].items() if re.fullmatch(r"\w+Event", name)]
    assert not [name for kind in kinds for name in kind.get("enum", [kind["default"]]) if f"`{name}`" not in PROTOCOL]


def test_the_settings_page_names_every_setting():
    assert not missing_from((ROOT / "docs/settings.md").read_text(), SETTINGS_TYPES)


async def test_the_protocol_page_has_each_tool_with_its_parameters(play, model):
    await play()
    for tool in (entry["function"] for entry in model.requests[0]["tools"]):
        row = re.search(rf"^\| `{tool['name']}` .*", PROTOCOL, re.MULTILINE)[0]
        assert set(tool["parameters"]["properties"]) <= set(re.findall(r"\w+", row))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_readme_leads_to_every_page():
    assert not [page.name for page in PAGES[1:] if f"{page.name})" not in PAGES[0].read_text()]
