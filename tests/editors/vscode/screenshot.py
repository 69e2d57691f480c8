"""Makes docs/images/vscode.png with the real extension and server: `python -m tests.editors.vscode.screenshot`."""

import socket
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.editors.vscode.code_server import CodeServer, browser_profile
from tests.editors.vscode.window import Window
from tests.support.model import Say, ScriptedModel, call, edit, read, write
from tests.support.programs import ROOT

CLIENT = '''"""A small client for the orders service."""

import time

import httpx

ATTEMPTS = 4


def fetch_order(client: httpx.Client, order_id: str) -> dict:
    response = client.get(f"/orders/{order_id}")
    response.raise_for_status()
    return response.json()


def with_retries(request):
    for attempt in range(ATTEMPTS):
        try:
            return request()
        except Exception:
            time.sleep(1)
'''
BACKOFF = """        except httpx.TransportError:
            if attempt == ATTEMPTS - 1:
                raise
            time.sleep(random.uniform(0, 2**attempt))
"""
TEST = """import httpx
import pytest

from orders.client import with_retries


def test_the_last_failure_is_raised(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    def refuse():
        raise httpx.ConnectError("refused")

    with pytest.raises(httpx.ConnectError):
        with_retries(refuse)
"""
ANSWER = """The loop in `orders/client.py:16` swallowed the last error and returned `None`. It now:

- retries **only** network failures, with jittered backoff
- raises once the attempts run out

```python
if attempt == ATTEMPTS - 1:
    raise
```"""
LOOK = {"editor.fontSize": 12, "breadcrumbs.enabled": False}


def propose_a_fix(window, model, folder):
    (folder / "orders").mkdir()
    (folder / "orders/client.py").write_text(CLIENT)
    looking = [call("search_files", pattern="with_retries"), read("orders/client.py")]
    edits = [
        edit("orders/client.py", "import time", "import random\nimport time"),
        edit("orders/client.py", "        except Exception:\n            time.sleep(1)\n", BACKOFF),
        write("tests/test_retries.py", TEST, "create"),
    ]
    model.script(Say(thinking="A `None` suggests a path with no return.", calls=looking), Say(calls=edits), ANSWER)
    window.say("Orders come back as None when the service is down. Fix it and add a test.")
    expect(window.lenses("Accept")).to_have_count(2)
    expect(window.diff.locator(".line-insert").first).to_be_visible()
    expect(window.button("orders/client.py:16")).to_be_visible()


def set_panel_width(window, width):
    box = window.page.locator(".part.sidebar").bounding_box()
    window.page.mouse.move(box["x"] + box["width"], 300)
    window.page.mouse.down()
    window.page.mouse.move(box["x"] + width, 300, steps=4)
    window.page.mouse.up()
    window.page.mouse.move(24, 500)


def main():
    model = ScriptedModel()
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        folder = Path(scratch).resolve() / "shop"
        folder.mkdir()
        with (
            CodeServer(Path(scratch), closed.getsockname()[1]) as code_server,
            browser_profile(viewport={"width": 1640, "height": 800}, device_scale_factor=1.5) as profile,
        ):
            code_server.configure(model.config().replace("scripted/m", "scripted/scripted-model"), LOOK)
            window = Window(profile, code_server, folder)
            window.open_chat()
            set_panel_width(window, 430)
            propose_a_fix(window, model, folder)
            window.page.screenshot(path=ROOT / "docs/images/vscode.png")
    model.close()


if __name__ == "__main__":
    main()
