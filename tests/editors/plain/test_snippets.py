import os
import re
import subprocess
import tomllib

import pytest

from tests.editors.plain.users import EDITORS, helix

HELIX = (EDITORS / "helix/languages.toml").read_text("utf-8")


def in_docs(language):
    page = (EDITORS.parent / "docs/other-editors.md").read_text("utf-8")
    return re.search(rf"```{language}\n(.+?)```", page, re.DOTALL)[1]


@pytest.mark.parametrize(("language", "file"), [("lua", "nvim-plain/init.lua"), ("elisp", "emacs/init.el")])
def test_the_docs_give_the_tested_files(language, file):
    assert in_docs(language) == (EDITORS / file).read_text("utf-8")


def test_the_docs_give_the_start_of_the_helix_file():
    assert HELIX.startswith(in_docs("toml"))


def test_helix_keeps_each_language_s_own_servers():
    for language in tomllib.loads(HELIX)["language"]:
        command = [helix(), "--health", language["name"]]
        report = subprocess.check_output(command, encoding="utf-8", env=os.environ | {"NO_COLOR": "1"})
        servers = re.sub(r"\x1b\[[\d;]*m", "", report).partition("debug adapter")[0]
        assert [*re.findall(r"[✓✘] ([\w-]+):", servers), "agent-lsp"] == language["language-servers"]
