"""Tasks from start to finish, through the language server, with a scripted model."""

import sys

from tests.support.model import Say, call, edit, read, shell

SHOP = {
    "README.md": "# Shop\n\nAdds up a cart.\n",
    "cart.py": "def total(prices):\n    return sum(prices[1:])\n",
    "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total([2, 3]) == 5\n",
}


async def test_failing_tests_are_run_mended_and_run_again(project, connect, model):
    project.add(SHOP)
    run_tests = shell(f"{sys.executable} -m pytest -q 2>&1 | tail -20")
    model.script(
        Say("Let me look.", [read("."), call("search_files", pattern="def total"), read("cart.py")]),
        run_tests,
        Say("The first price is skipped.", [edit("cart.py", "prices[1:]", "prices"), run_tests]),
        "The tests pass now.",
    )
    editor = await connect()
    editor.on_ask = lambda params: {"answer": "always"}
    editor.open("cart.py")

    result = await editor.chat("Make the tests pass.")

    listing, found, source, first_run, _, second_run = model.results()
    assert "test_cart.py" in listing and "cart.py:1:" in found and "sum(prices[1:])" in source
    assert "assert 3 == 5" in first_run and "1 failed" in first_run and "1 passed" in second_run
    assert (result["stopReason"], result["text"], result["turns"]) == ("done", "The tests pass now.", 4)
    assert [(change["status"], change["saved"]) for change in result["changes"]] == [("applied", True)]
    assert editor.text("cart.py") == (project / "cart.py").read_text() == "def total(prices):\n    return sum(prices)\n"
    assert len(editor.sent("agent/ask")) == len(editor.sent("agent/review")) == 1


GUIDE = """\
# Onboarding

Run the tests:

```sh
python -m pytest && echo "ok" > result.txt
```

```python
assert total([]) < 1 & 1  # <b>not &amp; markup</b>
```
"""
LOOK_AROUND = """I will read the project first.
<tool_call name="read_file" id="1"><file_path>README.md</file_path></tool_call>
<tool_call name="read_file" id="2"><file_path>cart.py</file_path></tool_call>
<tool_call name="command_execution" id="3">
  <command>ls *.py | wc -l && echo listed-$((6 * 7))</command>
  <timeout>30</timeout>
</tool_call>
"""
WRITE_GUIDE = f"""<tool_call name="write_file" id="4">
  <operation_type>create</operation_type>
  <file_path>docs/onboarding.md</file_path>
  <content><![CDATA[
{GUIDE}]]></content>
</tool_call>"""


async def test_onboarding_docs_are_written_in_the_xml_format(project, connect, model):
    project.add(SHOP)
    model.script(LOOK_AROUND, WRITE_GUIDE, "I wrote the guide.")
    editor = await connect(provider={"toolFormat": "xml"})

    result = await editor.chat("Write onboarding docs for this project.")

    responses = model.requests[1]["messages"][-1]["content"]
    readme, source, command = responses.split("<tool_response ")[1:]
    assert "Adds up a cart." in readme and "def total(prices):" in source
    assert "listed-42" in command and "<exitCode>0</exitCode>" in command
    assert "tools" not in model.requests[0] and "<tool_call" not in editor.streamed()
    assert (result["stopReason"], result["text"]) == ("done", "I wrote the guide.")
    assert editor.text("docs/onboarding.md") == GUIDE
