import os
import shlex
import subprocess
import time

import pytest

from tests.support.programs import program


@pytest.fixture
def cli(project, user_config):
    """Runs the real command in the project, with no terminal."""

    def cli(*arguments, input=None, **options):
        options = {"stdin": subprocess.DEVNULL} | options if input is None else {"input": input} | options
        done = subprocess.run(["agent-lsp", *arguments], cwd=project.root, capture_output=True, timeout=60, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr and "unexpectedly" not in done.stderr, done.stderr
        return done

    return cli


class Terminal:
    """A command in a tmux server of its own."""

    def __init__(self, folder):
        self._folder, self._tmux = folder, [program("tmux", "tmux"), "-u", "-f", os.devnull, "-L", os.urandom(6).hex()]

    def _send(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, encoding="utf-8").stdout

    def start(self, command):
        script = f'trap : INT; export LANG=C.UTF-8; {command}; echo "exit $?"; exec cat'
        size, history = ("-x", "100", "-y", "30"), ("set", "-g", "history-limit", "20000")
        self._send(*history, ";", "new-session", "-d", *size, "-c", self._folder, f"sh -c {shlex.quote(script)}")

    def text(self, *options):
        return self._send("capture-pane", "-p", "-J", "-S", "-", *options)

    def wait(self, wanted, count=1):
        deadline = time.monotonic() + 45
        while (text := self.text()).count(wanted) < count:
            assert time.monotonic() < deadline, f"{wanted!r} never came:\n{text}"
            time.sleep(0.05)
        return text

    def keys(self, *keys):
        self._send("send-keys", *keys)

    def answer(self, prompt, typed, count=1):
        self.wait(prompt, count)
        self.keys(typed, "Enter")

    def close(self):
        self._send("kill-server")


@pytest.fixture
def terminal(project, user_config, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    terminal = Terminal(project.root)
    yield terminal
    terminal.close()
