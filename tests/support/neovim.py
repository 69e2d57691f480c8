"""Real headless Neovim, driven from a synchronous test."""

import time
from contextlib import suppress

import pynvim

from tests.support import programs

PLUGIN = programs.ROOT / "editors/nvim"
PATIENCE = 60  # seconds; only a failing test waits that long

# Without a screen, messages are collected and a picker waits for `Neovim.pick`.
_STAND_INS = """
_G.notified = {}
vim.notify = function(message) table.insert(notified, message) end
vim.ui.select = function(items, options, on_choice)
  local labels = vim.tbl_map(options.format_item or tostring, items)
  _G.picker = { labels = labels, choose = function(index) on_choice(items[index], index) end }
end
vim.ui.input = function(_, on_confirm) _G.prompt = on_confirm end
"""


class Neovim:
    """Use it in a `with` block. With `plugin=False` it is plain Neovim, and `start_server` connects it."""

    def __init__(self, folder, plugin=True):
        self.folder = folder
        arguments = [programs.neovim(), "--clean", "-n", "--embed", "--headless"]
        if plugin:
            arguments += ["--cmd", f"lua vim.opt.runtimepath:prepend([[{PLUGIN}]])"]
        self._nvim = pynvim.attach("child", argv=arguments)
        self.api, self.call, self.command = self._nvim.api, self._nvim.call, self._nvim.command
        self.api.set_current_dir(str(folder))
        self.lua(_STAND_INS)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with suppress(OSError, EOFError):  # it quits without an answer
            self.api.input("<C-c>")
            self.command("qall!")
        self._nvim.close()

    def lua(self, code, *arguments):
        """Runs a chunk, in which `...` are the arguments."""
        return self._nvim.exec_lua(code, *arguments)

    def keys(self, keys):
        """Types, as a user does: `<CR>` is a key, mappings apply, and Insert mode lasts."""
        self.api.input(keys)

    def wait(self, condition):
        """Returns the function's first true result."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Waited in vain. Neovim shows:\n{self._describe()}"
            time.sleep(0.02)
        return result

    def start_server(self, **config):
        """Serves the current buffer with the built-in client alone, and returns the client's id."""
        config = {"name": "agent-lsp", "cmd": ["agent-lsp"], "root_dir": str(self.folder), **config}
        client = self.lua("return vim.lsp.start(...)", config)
        self.wait(lambda: self.lua("return #vim.lsp.get_clients({ id = ... }) > 0", client))
        return client

    def buffer(self, name):
        """The number of a loaded buffer, or None. The name is a path in the folder, or a URL."""
        name = name if "://" in name else str(self.folder / name)
        loaded = self.call("getbufinfo", {"bufloaded": 1})
        return next((info["bufnr"] for info in loaded if info["name"] == name), None)

    def text(self, name):
        """A buffer's lines, each ended by LF. Empty if it is not loaded."""
        buffer = self.buffer(name)
        return "".join(f"{line}\n" for line in self.api.buf_get_lines(buffer, 0, -1, True)) if buffer else ""

    def pick(self, label):
        """Waits for `vim.ui.select`, chooses the first item that holds `label`, and returns all labels."""
        labels = self.wait(lambda: self.lua("return picker and picker.labels"))
        matches = [index for index, shown in enumerate(labels, 1) if label in shown]
        assert matches, f"{label!r} is not among {labels}"
        self.lua("local open = picker; _G.picker = nil; open.choose(...)", matches[0])
        return labels

    def answer(self, text):
        """Waits for `vim.ui.input`, and answers it."""
        self.wait(lambda: self.lua("return prompt ~= nil"))
        self.lua("local open = prompt; _G.prompt = nil; open(...)", text)

    @property
    def notified(self):
        """What went through `vim.notify`."""
        return self.lua("return notified")

    @property
    def messages(self):
        """The output of `:messages`, where Lua errors land."""
        return self.call("execute", "messages")

    def _describe(self):
        loaded = self.call("getbufinfo", {"bufloaded": 1})
        shown = [[f"--- {info['name']}", *self.call("getbufline", info["bufnr"], 1, 80)] for info in loaded]
        return "\n".join([*(line for lines in shown for line in lines), "--- messages", *self.notified, self.messages])
