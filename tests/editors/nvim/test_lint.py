import os
import subprocess

from tests.support.neovim import PLUGIN
from tests.support.programs import program


def test_the_lua_is_formatted():
    done = subprocess.run(
        [program("stylua", "stylua=2.5.2"), "--check", "."], cwd=PLUGIN, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_lua_agrees_with_its_annotations_and_with_neovims(pinned_neovim, tmp_path):
    checker = program("lua-language-server", "lua-language-server=3.17.1")
    done = subprocess.run(
        [checker, "--check", PLUGIN, "--logpath", tmp_path / "log", "--metapath", tmp_path / "meta"],
        env={**os.environ, "VIMRUNTIME": str(pinned_neovim.parents[1] / "share/nvim/runtime")},
        capture_output=True,
        text=True,
    )
    assert "no problems found" in done.stdout, done.stdout + done.stderr
