import os
import sys
import time
from contextlib import suppress

import pytest

from support.suite import rows, write_suite


def slowly(request):
    time.sleep(0.05)
    return request.prompt


def test_plain_lines_appear_in_a_log(pytester, server, workers):
    server.answer = slowly
    write_suite(pytester.path, server, rows(30), concurrency=1)
    pytester.makeconftest("""
        from pytest_paperlab.plugin import progress
        progress.FIRST_PLAIN_LINE_S = progress.PLAIN_LINE_S = 0.3
    """)
    result = pytester.runpytest_subprocess(*workers)
    result.stdout.re_match_lines([r"paperlab: run.yaml m: \d+/30 rows, 0:00:\d\d left"])
    assert "\x1b" not in result.stdout.str()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_bars(pytester, server, workers, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    server.answer = slowly
    write_suite(pytester.path, server, rows(20), concurrency=1)
    ours, theirs = os.openpty()
    process = pytester.popen([sys.executable, "-m", "pytest", *workers], theirs, theirs)
    os.close(theirs)
    output = b""
    # Linux reports the other end's closing as an error.
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            output += chunk
    assert process.wait(30) == 0
    drawn, _, after = output.decode().rpartition("/20 rows")
    assert "█░" in drawn
    assert after.partition("\x1b8")[2].startswith("\x1b[J")
