"""The real prompt, in a pseudo-terminal."""

import os
import sys
import time

import pytest

if os.name == "nt":
    pytest.skip("pexpect has no pseudo-terminal on Windows", allow_module_level=True)

import pexpect
import pyte

from tests.traces import op, write_trace

ENDLESS = "select sum(hash(a.range * b.range)) from range(9999999) a, range(9999999) b"


class Terminal:
    def __init__(self, words, environment):
        self.screen = pyte.Screen(80, 40)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(sys.executable, ["-m", "traceql", *words], env=environment, dimensions=(40, 80))
        self.screen.write_process_input = self.child.send  # the prompt asks where the cursor is

    def until(self, done):
        deadline = time.monotonic() + 60
        while not done():
            assert time.monotonic() < deadline, self.text
            try:
                data = self.child.read_nonblocking(1 << 16, 0.1)
            except pexpect.TIMEOUT:
                continue
            except pexpect.EOF:
                pytest.fail(self.text)
            self.raw += data
            self._stream.feed(data)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def type(self, keys, then):
        self.child.send(keys)
        self.until(lambda: then in self.text)

    def enter(self, keys, then):
        """And wait for the next prompt."""
        self.type(keys + "\r", then)
        self.until(lambda: self.text.rstrip().endswith("\ntraceql>"))

    def status(self):
        self.child.expect(pexpect.EOF, timeout=60)
        return self.child.wait()


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS")
    monkeypatch.delenv("LINES", raising=False)
    started = []

    def terminal(*words, **more):
        own = {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path / "state"), "TERM": "xterm", "PYTHONUTF8": "1"}
        started.append(Terminal(list(map(str, words)), os.environ | own | more))
        if words[0] == "repl":
            started[-1].until(lambda: "traceql>" in started[-1].text)
        return started[-1]

    yield terminal
    for each in started:
        each.child.close(force=True)


def test_a_session(start, log):
    terminal = start("repl", log)
    assert "run 1  train: pytorch, 7 events, 150.0µs\nTry:\n  kernels by op.name top 10\n" in terminal.text
    terminal.enter("opss", "Did you mean `ops`?")
    terminal.type("ops where\r", "...>")
    terminal.type('name = "a', '"add"')
    terminal.type("\t", 'name = "add"')
    terminal.enter(" show dur", "20.0µs")
    terminal.enter(".timer on", "the timer is on")
    terminal.enter(".format vertical", "the format is vertical")
    terminal.enter("kernels show name", "name  gemm\ntook ")
    terminal.enter(".lod", "Did you mean `.load`?")
    terminal.enter(".help", ".save FILE")
    assert b"\x1b[1m" in terminal.raw
    terminal.child.sendeof()
    assert terminal.status() == 0


def test_ctrl_c_cancels_a_query_and_keeps_the_data(start, log):
    terminal = start("repl", log)
    terminal.type(f"select 6 * 7; {ENDLESS}\r", " 42\n")
    time.sleep(0.3)  # into the second statement, most likely; the outcome is the same before it
    terminal.type("\x03", "cancelled\ntraceql>")
    terminal.enter("kernels show name", "gemm")


def test_ctrl_c_leaves_no_file(start, tmp_path):
    (folder := tmp_path / "out").mkdir()
    terminal = start("query", f"select 1; {ENDLESS}", "-o", folder / "rows.csv", TMPDIR=str(folder))
    terminal.until(lambda: any(folder.glob("*.part")))
    terminal.child.sendintr()
    assert (terminal.status(), list(folder.iterdir())) == (130, [])


def test_history_outlasts_the_session_and_is_searched(start, log, tmp_path):
    first = start("repl", log)
    first.enter("kernels show name", "gemm")
    first.child.send(".quit\r")
    assert first.status() == 0
    [history] = tmp_path.rglob("history")
    assert history.stat().st_mode & 0o077 == 0
    second = start("repl", log)
    second.type("\x12show n", "traceql> kernels show name")
    second.enter("\r", "gemm")


def test_long_results_are_paged(start, log):
    terminal = start("repl", log, PAGER="tail -n 2")
    terminal.enter("select * from range(5000)", "  999\n(first 1,000 of 5,000 rows)")
    assert "998" not in terminal.text


def test_no_color_and_no_control_code_from_a_log(start, tmp_path):
    log = write_trace(tmp_path / "\x1b]0;file\x07.json", [op("\x1b]0;name\x07" + "x" * 5000, 10, 1)])
    terminal = start("repl", log, NO_COLOR="1")
    terminal.enter("ops show name", r"\x1b]0;name\x07xxx")
    assert terminal.screen.title == ""
    assert {cell.fg for line in terminal.screen.buffer.values() for cell in line.values()} == {"default"}
