"""Draw docs/prompt.svg from a real session in a pseudo-terminal. Needs pexpect and pyte.

python docs/draw_prompt.py
"""

import os
import sys
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pexpect
import pyte

DOCS = Path(__file__).parent
LOG = "examples/logs/train_gpu.json.gz"
TYPED = [
    "kernels by op.name top 4\r",
    "events where kind in ('kernel', 'copy') | plot\r",
    'kernels where op.name = "conv',
]
COLUMNS, ROWS = 100, 32
CELL, LINE, PAD = 8.4, 19, 16  # pixels
PAPER = "#1c2128"
INK = {"default": "#d5dbe2", "green": "#7ecb7e", "blue": "#6cb2f5", "cyan": "#4fb9c9", "magenta": "#d79bf0"}
# Blocks are drawn as shapes, since fonts leave gaps between them. Each has a width and an opacity.
BLOCKS = {block: (eighths / 8, 1.0) for eighths, block in enumerate("▏▎▍▌▋▊▉█", 1)}
BLOCKS |= {block: (1.0, quarters / 4) for quarters, block in enumerate("░▒▓", 1)}


def record() -> pyte.Screen:
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    stream.feed(f"$ traceql repl {LOG}\r\n".encode())
    with TemporaryDirectory() as home:  # so that no history shows
        own = {"HOME": home, "XDG_STATE_HOME": home, "TERM": "xterm-256color", "NO_COLOR": "", "PYTHONUTF8": "1"}
        words, size = ["-m", "traceql", "repl", LOG], (screen.lines, COLUMNS)
        child = pexpect.spawn(sys.executable, words, cwd=DOCS.parent, env=os.environ | own, dimensions=size)
        screen.write_process_input = child.send
        stream.feed(child.read_nonblocking(1 << 16, 30))
        for keys in ["", *TYPED]:
            child.send(keys)
            while child.expect([".+", pexpect.TIMEOUT], timeout=2) == 0:
                stream.feed(child.after)
        child.close(force=True)
    return screen


def marks(screen: pyte.Screen, row: int):
    cells, column = [screen.buffer[row][place] for place in range(COLUMNS)], 0
    for (ink, paper, bold, block), run in groupby(cells, lambda c: (c.fg, c.bg, c.bold, BLOCKS.get(c.data))):
        text = "".join(cell.data for cell in run)
        x, y, width = PAD + column * CELL, PAD + row * LINE, len(text) * CELL
        colour = INK.get(ink, f"#{ink}")
        column += len(text)
        if paper != "default":
            yield f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{LINE}" fill="#{paper}"/>'
        if block:
            size = f'width="{width * block[0]:.1f}" height="{LINE - 5}"'
            yield f'<rect x="{x:.1f}" y="{y + 3}" {size} fill="{colour}" opacity="{block[1]}"/>'
        elif text := text.rstrip().replace(" ", "\N{NO-BREAK SPACE}"):  # SVG would collapse plain spaces
            style = f'fill="{colour}"' + ' font-weight="bold"' * bold
            yield f'<text x="{x:.1f}" y="{y + 14}" textLength="{len(text) * CELL:.1f}" {style}>{escape(text)}</text>'


def main() -> None:
    screen = record()
    rows = max(row for row, line in enumerate(screen.display) if line.strip()) + 1
    size = f'width="{2 * PAD + COLUMNS * CELL:.0f}" height="{2 * PAD + rows * LINE}"'
    font = 'font-family="ui-monospace, Menlo, Consolas, monospace" font-size="14"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        f'<rect {size} rx="8" fill="{PAPER}"/>',
        *(mark for row in range(rows) for mark in marks(screen, row)),
        "</svg>\n",
    ]
    (DOCS / "prompt.svg").write_text("\n".join(lines), "utf-8")


if __name__ == "__main__":
    main()
