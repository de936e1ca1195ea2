"""Input far past each limit, at its real size, is refused within a cap on memory and time."""

import json
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pytest

from support.data import saved, workbook

CHECK = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from pytest_paperlab.cli.main import app
app(["check", *sys.argv[1:]])
"""
CONFIG = {"mapping": {"input": "text"}, "prompt": "{text}", "models": ["unused/model"]}
TOO_BIG = "limit of 2 GiB"


def changed(source, target, old, new):
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(old, new))
    return target


def unpacks_to_gigabytes(path):
    packer = zlib.compressobj(wbits=-15)
    mebibyte = packer.compress(b" " * (1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(workbook(path, data=[[1]]), "a") as archive:
        # Stored, then declared as deflated: packing all of it would take seconds.
        archive.writestr("xl/sharedStrings.xml", mebibyte * 3000 + packer.flush())
        member = archive.infolist()[-1]
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, 3000 << 20
    return path


def oversized_data(folder):
    """Each file, and the limit that its refusal names."""
    with (folder / "sparse.csv").open("wb") as file:
        file.truncate(3 << 30)
    yield folder / "sparse.csv", TOO_BIG
    yield unpacks_to_gigabytes(folder / "packed.xlsx"), TOO_BIG

    long = b"x" * 3_000_000
    short = workbook(folder / "short.xlsx", data=[["text"], *[["SHORT"]] * 1000])
    yield changed(short, folder / "shared.xlsx", b"SHORT", long), TOO_BIG
    repeated = (
        b'<table:table-row table:number-rows-repeated="1000">'
        b'<table:table-cell office:value-type="string"><text:p>%s</text:p></table:table-cell>'
        b"</table:table-row><table:table-row" % long
    )
    sample = Path(__file__).with_name("samples") / "reviews.ods"
    yield changed(sample, folder / "repeated.ods", b"<table:table-row", repeated), TOO_BIG

    rows = "[" + '{"text":""},' * 5_000_000 + "{}]"
    yield saved(folder, rows, "array.json"), "limit of 5,000,000 rows"
    yield saved(folder, "text\n" + "x" * (17 << 20), "cell.csv"), "a cell is longer than the limit"
    yield saved(folder, "[" * 1_000_000, "deep.json"), "nested deeper than the limit of 100"


def oversized_configs():
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))
    yield "a0: &a0 x\n" + aliases, "limit of 1 MiB once its aliases are expanded"
    yield "a: " + "x" * (2 << 20), "limit of 1 MiB"
    yield "- " * 400_000, "nested deeper than the limit of 100"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_each_is_refused_by_name(tmp_path):
    cases = [
        *oversized_configs(),
        *(
            (json.dumps(CONFIG | {"dataset": {"path": path.name}}), limit)
            for path, limit in oversized_data(tmp_path)
        ),
    ]
    configs = [saved(tmp_path, text, f"{at}.run.yaml") for at, (text, _) in enumerate(cases)]
    command = [sys.executable, "-c", CHECK, *configs]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 2, done.stderr[-2000:]
    for refusal, (_, limit) in zip(done.stderr.strip().split("\n\n"), cases, strict=True):
        assert limit in refusal
