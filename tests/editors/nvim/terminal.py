"""Neovim in a real terminal, which tmux provides, and pictures of it."""

import subprocess
import time

from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.text import Text

from tests.support import programs
from tests.support.neovim import PATIENCE

FONT_SIZE, CELL_WIDTH, CELL_HEIGHT = 20, 12, 26


class Terminal:
    def __init__(self, socket, folder, arguments, environment, columns=132, rows=30):
        self._tmux = [programs.program("tmux", "tmux"), "-u", "-S", socket, "-f", "/dev/null"]
        self._size = columns, rows
        session = ["new-session", "-d", "-x", str(columns), "-y", str(rows), "-c", folder]
        subprocess.run([*self._tmux, *session, programs.neovim(), *arguments], env=environment, check=True)

    def _run(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True, check=True).stdout

    def close(self):
        self._run("kill-server")

    def keys(self, *keys):
        self._run("send-keys", *keys)

    def screen(self, *options):
        return self._run("capture-pane", "-p", *options)

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in (screen := self.screen()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)

    def save_picture(self, path):
        """Needs the DejaVu fonts."""
        fonts = {bold: ImageFont.truetype(f"DejaVuSansMono{'-Bold' * bold}.ttf", FONT_SIZE) for bold in (False, True)}
        picture = Image.new("RGB", (self._size[0] * CELL_WIDTH, self._size[1] * CELL_HEIGHT))
        pen, console = ImageDraw.Draw(picture), Console()
        for row, line in enumerate(Text.from_ansi(self.screen("-e", "-N")).split()):
            for column, character in enumerate(line.plain):
                style = line.get_style_at_offset(console, column)
                ink = style.color.get_truecolor() if style.color else "white"
                paper = style.bgcolor.get_truecolor() if style.bgcolor else "black"
                ink, paper = (paper, ink) if style.reverse else (ink, paper)
                x, y = column * CELL_WIDTH, row * CELL_HEIGHT
                pen.rectangle((x, y, x + CELL_WIDTH, y + CELL_HEIGHT), paper)
                pen.text((x, y + 1), character, ink, fonts[bool(style.bold)])
        picture.quantize(128).save(path, optimize=True)
