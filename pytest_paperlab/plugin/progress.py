"""Shows how far each model is: bars on a terminal, a plain line now and then anywhere else."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TextIO

import pytest

from pytest_paperlab.plugin.noticeboard import Noticeboard
from pytest_paperlab.text import one_line

FRAME_S = 0.2
FIRST_PLAIN_LINE_S = 10.0
PLAIN_LINE_S = 30.0
_BAR_WIDTH = 20


def show_progress(config: pytest.Config, folder: Path) -> None:
    if not config.pluginmanager.has_plugin("terminalreporter"):
        return
    try:
        # pytest points the original descriptor elsewhere while a test runs.
        descriptor = os.dup(sys.stdout.fileno())
    except (OSError, ValueError):
        return
    stream = os.fdopen(descriptor, "w", encoding=sys.stdout.encoding, errors="replace")
    # With capture off or live logs, others write to the terminal at any moment.
    logs = config.pluginmanager.has_plugin("logging") and (
        config.getoption("log_cli_level") or config.getini("log_cli")
    )
    alone = config.getoption("capture", "no") != "no" and not logs
    live = alone and stream.isatty() and os.environ.get("TERM") != "dumb"
    config.pluginmanager.register(ProgressDisplay(Noticeboard(folder), stream, live))


class ProgressDisplay:
    """Draws below pytest's own line and puts the cursor back, so that pytest never notices."""

    def __init__(self, notices: Noticeboard, stream: TextIO, live: bool) -> None:
        self._notices = notices
        self._stream = stream
        self._live = live
        self._drawn = False
        self._terminal_in_use = threading.RLock()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _step_aside(self) -> Generator[None, Any, Any]:
        with self._terminal_in_use:
            self._erase()
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logstart(self) -> Generator[None, Any, Any]:
        return (yield from self._step_aside())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self) -> Generator[None, Any, Any]:
        return (yield from self._step_aside())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, Any]:
        self.pytest_enter_pdb()
        self._stream.close()
        return (yield)

    def pytest_enter_pdb(self) -> None:
        self._finished.set()
        self._thread.join()
        self._erase()

    def _run(self) -> None:
        pause = FRAME_S if self._live else FIRST_PLAIN_LINE_S
        while not self._finished.wait(pause):
            models = [each for each in self._notices.read("progress") if each["total"]]
            with self._terminal_in_use:
                if self._live:
                    self._draw(models)
                elif models:
                    self._write("".join(f"\npaperlab: {_plain(each)}" for each in models) + "\n")
                    pause = PLAIN_LINE_S

    def _draw(self, models: list[dict[str, Any]]) -> None:
        lines = [_bar(each) for each in models[: max(shutil.get_terminal_size().lines - 2, 1)]]
        if not lines:
            self._erase()
            return
        # Scroll first, or the saved position would be off by the lines that scrolled away.
        make_room = "\x1bD" * len(lines) + f"\x1b[{len(lines)}A"
        below = "".join(f"\r\x1b[B{line}\x1b[K" for line in lines)
        # With wrapping off, the terminal cuts long lines: it alone knows how wide they are.
        self._write(f"{make_room}\x1b7\x1b[?7l{below}\x1b[J\x1b[?7h\x1b8")
        self._drawn = True

    def _erase(self) -> None:
        if self._drawn:
            self._write("\x1b[J")
            self._drawn = False

    def _write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)
            self._stream.flush()


def _plain(model: dict[str, Any]) -> str:
    done, total = model["done"], model["total"]
    text = f"{one_line(model['title'][-60:])}: {done:,}/{total:,} rows"
    if not 0 < done < total:
        return text
    left = (time.time() - model["started"]) / done * (total - done)
    return f"{text}, {timedelta(seconds=round(left))} left"


def _bar(model: dict[str, Any]) -> str:
    filled = _BAR_WIDTH * model["done"] // model["total"]
    return f"  {'█' * filled}{'░' * (_BAR_WIDTH - filled)} {_plain(model)}"
