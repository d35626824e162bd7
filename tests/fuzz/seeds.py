"""seeds.py FOLDER NAME...   Writes the inputs that each fuzzer starts from to FOLDER/NAME.

They are the files in seeds/NAME and findings/NAME beside this one, and what MAKERS[NAME] yields.
"""

import gzip
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import binary_seeds
import runtime_seeds
import text_seeds

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
DATA = TOP / "tests/data"


def files(folder, pattern):
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def samples(extension):
    return files(DATA, f"*.{extension}")


def plain_and_packed(extension):
    return [*samples(extension), gzip.compress(b"".join(samples(extension)), mtime=0)]


def http():
    head = "PUT /a?b=%20 HTTP/1.1|Host: [::1]:1|Origin: http://a|Accept-Encoding: gzip;q=1"
    body = 'Transfer-Encoding: chunked||9|{"a":[1]}|0||'
    yield f"{head}|{body}".replace("|", "\r\n").encode()


def perf_data():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-B", TOP / "tests/system/perf_data.py", folder], check=True
        )
        return files(Path(folder), "*")


def scripts():
    """The tools, and the script of each case of tests/trace."""
    yield from files(TOP / "tools", "*.bt")
    for cases in files(TOP / "tests/trace", "*.bt-cases"):
        yield from re.findall(rb"(?ms)^== [^\n]*\n(?:[a-z]+: [^\n]*\n)*(.*?)^(?=-- |== )", cases)


MAKERS = {
    "batch": lambda: samples("batch"),
    "bpftrace": lambda: plain_and_packed("bpftrace"),
    "compile": scripts,
    "dwarf": binary_seeds.dwarf,
    "elf": binary_seeds.elf,
    "folded": lambda: plain_and_packed("folded"),
    "go_table": runtime_seeds.go_programs,
    "http": http,
    "jitdump": runtime_seeds.jitdumps,
    "mcp": lambda: samples("mcp"),
    "messages": text_seeds.messages,
    "perf_data": perf_data,
    "perf_script": lambda: plain_and_packed("perf_script"),
    "pprof": lambda: map(gzip.decompress, samples("pprof")),
    "recording": lambda: samples("recording"),
    "script": scripts,
    "stream": lambda: samples("stream"),
    "system_files": text_seeds.system_files,
    "unwind": binary_seeds.unwind,
}


def main(top, *names):
    for name in names:
        folder = Path(top, name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(MAKERS.get(name, list)()):
            (folder / f"made-{number}").write_bytes(content)
        for path in [*HERE.glob(f"seeds/{name}/*"), *HERE.glob(f"findings/{name}/*")]:
            shutil.copy(path, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
