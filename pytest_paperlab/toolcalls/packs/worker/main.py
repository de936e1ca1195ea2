"""The two ways in which a task gets a process of its own.

With ``fork`` there are three levels. The guard runs no pack code, so nothing can keep it from
ending the rest when its standard input closes, which it also does if pytest is killed. The server
imports the pack once and never calls it. Each task is a fork of the server.

Without ``fork``, each task is a new interpreter that talks over its standard streams.
"""

import gc
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

from pytest_paperlab.toolcalls.packs.worker.operations import PackCode, converse

#: To the server: fork task N, to talk over the attached socket; or, for -N, kill it.
ORDER = struct.Struct("q")
#: Pack code sees these variables of the caller's, and no others.
INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT")
#: Python may need these to start at all.
FOR_START_UP = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")

_PR_SET_CHILD_SUBREAPER = 36


def main(*fork_arguments: str) -> None:
    for name in FOR_START_UP:
        os.environ.pop(name, None)
    try:
        if fork_arguments:
            orders, channel, scratch = fork_arguments
            _guard(int(orders), int(channel), scratch)
        else:
            _serve_one_task()
    finally:
        # A thread or an exit handler of the pack's must not keep the process alive.
        os._exit(0)


def end_tree(leader: int) -> None:
    """Kill a process that leads a group, and what it started."""
    if sys.platform == "win32":
        import subprocess

        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _serve_one_task() -> None:
    import queue
    import threading

    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    _silence()
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(OSError):
            for request in requests:
                waiting.put(request)
        end_tree(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    try:
        converse(PackCode(), iter(waiting.get, None), replies)
    finally:
        end_tree(os.getpid())


def _silence() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.close(nowhere)


def _guard(orders: int, channel: int, scratch: str) -> None:
    all_gone, alive = os.pipe()
    if os.fork() == 0:
        _silence()
        _serve_forks(socket.socket(fileno=orders), socket.socket(fileno=channel))
        return
    if sys.platform == "linux":
        # A process that leaves its task's group is then handed to us, not to init.
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for descriptor in (orders, channel, alive):
        os.close(descriptor)
    signal.signal(signal.SIGCHLD, _reap)
    caller_died = not os.read(0, 1)
    # The server has seen the same end, and is killing its tasks, unless its import hangs.
    select.select([all_gone], [], [], 0.2)
    while children := _children():
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
    _reap()
    if scratch and caller_died:
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)
    end_tree(os.getpid())


def _reap(*signal_arguments: object) -> None:
    """Collect the children that have ended, which also counts their CPU time as ours."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _children() -> list[int]:
    """The living children of this process; none where there is no /proc."""
    found = []
    for file in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent, *_ = (file / "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid() and state != b"Z":
                found.append(int(file.name))
    return found


def _serve_forks(orders: socket.socket, channel: socket.socket) -> None:
    orders.set_inheritable(False)
    code = PackCode()
    _converse_over(channel, code)
    # A fork reseeds `random`, which would undo a seed that the pack set on import.
    random = sys.modules.get("random")
    random_state = random and random.getstate()
    gc.freeze()
    tasks: dict[int, int] = {}
    killed: list[int] = []
    try:
        while (received := socket.recv_fds(orders, ORDER.size, 1))[0]:
            (number,) = ORDER.unpack(received[0])
            if number < 0:
                killed.append(tasks.pop(-number))
                end_tree(killed[-1])
                killed = [pid for pid in killed if not _reaped(pid)]
                continue
            with socket.socket(fileno=received[1][0]) as channel:
                if (pid := os.fork()) == 0:
                    try:
                        os.setpgid(0, 0)
                        orders.close()
                        if random:
                            random.setstate(random_state)
                        _converse_over(channel, code)
                    finally:
                        os._exit(0)
            tasks[number] = pid
            # Here too, so that the group exists whichever process runs first.
            with suppress(OSError):
                os.setpgid(pid, pid)
    finally:
        for pid in tasks.values():
            end_tree(pid)


def _reaped(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == pid
    except ChildProcessError:
        return True


def _converse_over(channel: socket.socket, code: PackCode) -> None:
    channel.set_inheritable(False)
    with channel, channel.makefile("rb") as requests, channel.makefile("wb") as replies:
        converse(code, requests, replies)
