import asyncio
import os
import py_compile
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from pytest_paperlab.canonical import json_hash
from pytest_paperlab.errors import PaperlabError
from pytest_paperlab.toolcalls.packs import workers
from pytest_paperlab.toolcalls.packs.failures import NotJson, OracleFailure, OracleTimeout
from pytest_paperlab.toolcalls.packs.oracle import open_oracle, probe_backend

from support.packs import CLOCK, PORTS, make_pack, one_call, with_oracle, with_session

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")
HIDDEN = {"fixtures": {"ports": ["P2"]}, "policy": {"fixtures_in_backend_state": False}}


@pytest.fixture(params=["fork", "interpreter"])
def start_method(request, monkeypatch):
    if request.param == "interpreter":
        monkeypatch.setattr(workers, "CAN_FORK", False)
    elif not workers.CAN_FORK:
        pytest.skip("this platform cannot fork")
    return request.param


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def hanging(notes, start_method, hang="time.sleep(600)"):
    """Code that starts children, writes down every process but the caller, and hangs."""
    return f"""
    def hang(ctx=None):
        sleepers = [
            subprocess.Popen(["sleep", "600"], start_new_session=detached).pid
            for detached in {(False, True) if start_method == "fork" else (False,)}
        ]
        family = [os.getpid(), *sleepers]
        if {start_method == "fork"}:
            family += [os.getppid(), os.getsid(0)]
        pathlib.Path({str(notes)!r} + "~").write_text(" ".join(map(str, family)))
        os.rename({str(notes)!r} + "~", {str(notes)!r})
        {hang}
    """


def test_each_task_starts_pristine_in_a_process_of_its_own(tmp_path, start_method):
    backend = """
    import helper
    random.seed(5)
    def visit(ctx):
        helper.visits += 1
        return {"visits": helper.visits, "drawn": random.random(), "pid": os.getpid()}
    """
    pack = make_pack(tmp_path, backend=backend, files={"helper.py": "visits = 0"})

    async def visit(oracle):
        together = await asyncio.gather(*(one_call(oracle, "visit") for _ in range(3)))
        return [*together, await one_call(oracle, "visit")]

    results = with_oracle(pack, visit)
    assert len({result.pop("pid") for result in results} - {os.getpid()}) == 4
    assert results == [{"visits": 1, "drawn": 0.6229016948897019}] * 4
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("on_import", "imports"),
    [
        ("import sqlite3; DB = sqlite3.connect(':memory:')", 1),
        ("FILE = open(__file__)", 3),
        ("import tempfile; os.rmdir(tempfile.mkdtemp())", 3),
        ("import threading; threading.Thread(target=time.sleep, args=(600,)).start()", 3),
    ],
)
@on_linux
def test_a_pack_is_imported_once_unless_forks_would_share_something(tmp_path, on_import, imports):
    backend = f"{on_import}\nIMPORTER = os.getpid()\ndef importer(ctx): return IMPORTER"
    pack = make_pack(tmp_path, backend=backend)

    async def importers(oracle):
        return await asyncio.gather(*(one_call(oracle, "importer") for _ in range(3)))

    assert len(set(with_oracle(pack, importers))) == imports


@on_linux
def test_pack_code_meets_no_key_library_or_terminal(tmp_path, start_method, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted")
    monkeypatch.setenv("LANG", "C.UTF-8")
    backend = """
    def look(ctx):
        print("noise", flush=True)
        os.write(2, b"noise" * 100_000)
        subprocess.run(["echo", "noise"])
        own = pathlib.Path("/proc/self/environ").read_text()
        packages = sorted({name.partition(".")[0] for name in sys.modules})
        return {"stdin": sys.stdin.read(), "own": own, "names": [*os.environ], "packages": packages}
    """
    seen = with_oracle(make_pack(tmp_path, backend=backend), lambda o: one_call(o, "look"))
    assert seen["stdin"] == ""
    assert "planted" not in seen["own"]
    assert "LANG" in seen["names"]
    assert not {"OPENAI_API_KEY", "PATH", "HOME"} & set(seen["names"])
    assert not {"pytest", "pydantic", "yaml", "aiohttp", "numpy"} & set(seen["packages"])
    assert capfd.readouterr() == ("", "")


def test_bytecode_in_the_pack_does_not_decide_what_runs(tmp_path):
    (tmp_path / "helper.py").write_text("SAYS = 'stale'")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(tmp_path / "helper.py", invalidation_mode=unchecked)
    backend = "import helper\ndef say(ctx): return helper.SAYS"
    pack = make_pack(tmp_path, backend=backend, files={"helper.py": "SAYS = 'fresh'"})
    assert with_oracle(pack, lambda oracle: one_call(oracle, "say")) == "fresh"


def test_context_state_and_close(tmp_path, start_method):
    backend = """
    def context(ctx):
        return [ctx.clock.isoformat(), ctx.seed, ctx.timeout_s, ctx.task_id, ctx.turn_index]
    def close():
        raise OSError("stuck")
    """

    async def use(session):
        assert await session.call("context", {}, 3) == [CLOCK, 2**63 + 1, 20, "task", 3]
        before = await session.state()
        assert before.value == {"docked": [], "fixtures": {"ports": PORTS}}
        assert before.hash == json_hash(before.value)
        assert before == await session.state()
        await session.call("dock_at", {"note": "é\n\ud800" * 100_000}, 4)
        assert (await session.state()).value["docked"] == [{"note": "é\n\ud800" * 100_000}]
        with pytest.raises(OracleFailure, match=r"close raised OSError at backend.py:\d+: stuck"):
            await session.close()

    with_session(make_pack(tmp_path, backend=backend), use)


def test_failures_have_a_kind_and_spare_the_next_task(tmp_path, start_method):
    backend = """
    def raises(ctx): return {}["P2"]
    def exits(ctx): sys.exit(0)
    def dies(ctx): os._exit(0)
    def a_set(ctx): return {1}
    def a_nan(ctx): return {"a": float("nan")}
    """
    expected = {
        "raises": (OracleFailure, r"^raises raised KeyError at backend.py:\d+: 'P2'$"),
        "exits": (OracleFailure, "SystemExit"),
        "dies": (OracleFailure, "ended the pack's process"),
        "a_set": (NotJson, "not JSON"),
        "a_nan": (NotJson, "not JSON"),
    }

    async def use(oracle):
        for name, (kind, message) in expected.items():
            async with oracle.session("task", 1) as session:
                await session.reset()
                with pytest.raises(OracleFailure, match=message) as caught:
                    await session.call(name, {}, 0)
                assert caught.type is kind
                if kind is NotJson:
                    await session.state()
                else:
                    with pytest.raises(OracleFailure, match="already failed"):
                        await session.state()
                await session.close()
        with pytest.raises(OracleFailure, match=r"KeyError at backend.py:\d+$"):
            await one_call(oracle, "raises", full_fixtures=True)

    with_oracle(make_pack(tmp_path, backend=backend), use)


@on_linux
def test_a_hang_is_cut_off_at_the_deadline_with_its_children(tmp_path, start_method):
    notes = tmp_path / "pids"
    pack = make_pack(tmp_path / "pack", backend=hanging(notes, start_method))

    async def use(session):
        session.deadline = asyncio.get_running_loop().time() + 1
        with pytest.raises(OracleTimeout, match="hang gave no answer"):
            await session.call("hang", {}, 0)
        eventually(lambda: not any(map(alive, notes.read_text().split()[:2])))

    with_session(pack, use)
    assert not any(map(alive, notes.read_text().split()))


@on_linux
def test_a_hanging_import_is_cut_off_at_the_tool_timeout(tmp_path, start_method):
    backend = f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)"
    with pytest.raises(OracleTimeout, match="importing the pack gave no answer in 1 s"):
        with_session(make_pack(tmp_path / "pack", backend=backend), None, timeout_s=1)
    assert not alive(int((tmp_path / "pid").read_text()))


@on_linux
def test_a_server_that_died_is_replaced(tmp_path):
    pack = make_pack(tmp_path, backend="def server(ctx): return os.getppid()")

    async def use(oracle):
        first = await one_call(oracle, "server")
        os.kill(first, signal.SIGKILL)
        eventually(lambda: not alive(first))
        assert await one_call(oracle, "server") != first

    with_oracle(pack, use)


CALLER = f"""
import asyncio, pathlib, signal, sys
from pytest_paperlab.toolcalls.packs import oracle, pack, workers

# A background job inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
workers.CAN_FORK = sys.argv[2] == "fork"

async def main():
    loaded = pack.load_pack(pathlib.Path(sys.argv[1]))
    async with oracle.open_oracle(loaded, clock={CLOCK!r}, tool_timeout_s=600) as opened:
        async with opened.session("task", 1) as session:
            await session.reset()
            await session.call("hang", {{}}, 0)

asyncio.run(main())
"""
# One long step in C, during which no thread or signal handler of the process can run.
HOG = "sum(range(10**11))"


@on_linux
@pytest.mark.parametrize(
    ("method", "ending", "hang", "on_import"),
    [
        ("fork", "SIGKILL", HOG, False),
        ("fork", "SIGKILL", HOG, True),
        ("fork", "SIGINT", HOG, False),
        ("interpreter", "SIGKILL", "time.sleep(600)", False),
        ("interpreter", "SIGINT", HOG, False),
    ],
)
def test_nothing_outlives_the_caller(tmp_path, method, ending, hang, on_import):
    notes, temporary = tmp_path / "pids", tmp_path / "tmp"
    temporary.mkdir()
    backend = hanging(notes, method, hang) + ("hang()" if on_import else "")
    pack = make_pack(tmp_path / "pack", backend=backend, held_out=HIDDEN)
    command = [sys.executable, "-c", CALLER, pack.paths["manifest"], method]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as caller:
        try:
            eventually(notes.exists)
            assert all(map(alive, notes.read_text().split()))
            caller.send_signal(getattr(signal, ending))
            caller.wait(20)
        finally:
            caller.kill()
    eventually(lambda: not any(map(alive, notes.read_text().split())))
    if (method, ending) != ("interpreter", "SIGKILL"):
        assert not list(temporary.iterdir())


def test_reserved_rows_reach_only_private_sessions_and_no_temporary_file(tmp_path, monkeypatch):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    backend = """
    def both(ctx):
        beside = pathlib.Path(__file__).resolve().with_name("fixtures.json").read_text()
        return ["P2" in beside, "P2" in str(STATE), "P3" in beside, "P3" in str(STATE)]
    """
    pack = make_pack(tmp_path / "pack", backend=backend, held_out=HIDDEN)

    async def use(oracle):
        assert await one_call(oracle, "both") == [False, False, True, True]
        assert await one_call(oracle, "both", full_fixtures=True) == [True] * 4
        texts = [path.read_text() for path in temporary.rglob("*.*")]
        assert texts
        assert not [text for text in texts if "Port number 2" in text or "- P2" in text]

    with_oracle(pack, use)
    assert not list(temporary.iterdir())


def test_nothing_starts_before_a_session_and_each_one_checks_for_drift(tmp_path):
    pack = make_pack(tmp_path / "pack", backend=f"open({str(tmp_path / 'ran')!r}, 'w')")

    async def use(oracle):
        (pack.root / "backend.py").write_text("")
        with pytest.raises(PaperlabError, match="changed while it was in use"):
            oracle.session("task", 1)

    with_oracle(pack, use)
    assert not (tmp_path / "ran").exists()


def test_a_clock_needs_an_offset(tmp_path):
    opening = open_oracle(make_pack(tmp_path), clock="2026-01-01T00:00:00", tool_timeout_s=1)
    with pytest.raises(PaperlabError, match="with an offset"):
        asyncio.run(opening.__aenter__())


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        ("del reset; get_state = 1", "lacks get_state, reset"),
        ("import nowhere", "ModuleNotFoundError at backend.py"),
    ],
)
def test_probing_from_within_a_running_loop(tmp_path, backend, message):
    async def probe():
        probe_backend(make_pack(tmp_path, backend=backend), 20)

    with pytest.raises(PaperlabError, match=message):
        asyncio.run(probe())
