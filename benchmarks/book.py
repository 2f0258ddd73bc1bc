"""Time the whole book from nothing, then with its fits cached, then with nothing changed.

    python benchmarks/book.py [--size default] [--data DIR] [--config FILE] [--cold-only] [--alone]
    [--out DIR]

`--alone` times each notebook under papermill instead, each with an empty cache. Memory is the
peak of all the processes together.
"""

import argparse
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil

from deeprlib.book.runner import chapters


def report(name: str, command: list[str | Path], folder: Path) -> None:
    start, peak = perf_counter(), 0
    process = psutil.Popen(
        [Path(sys.executable).with_name(str(command[0])), *command[1:]], cwd=folder
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    print(f"| {name} | {perf_counter() - start:.0f} | {peak / 1e9:.1f} |", flush=True)


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", choices=["small", "default", "paper"], default="default")
    parser.add_argument("--data", type=Path, help="a folder of records, with --config")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--cold-only", action="store_true")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--out", type=Path, default=scratch / "out", help="a new folder, to keep")
    options = parser.parse_args()
    print("| work | seconds | GB |\n|---|--:|--:|", flush=True)
    if options.alone:
        for name, notebook in chapters().items():
            (scratch / name).mkdir()
            quiet = ["--no-progress-bar", "--log-level", "ERROR"]
            command = ["papermill", notebook, "out.ipynb", "-r", "size", options.size, *quiet]
            report(name, command, scratch / name)
        return
    out = options.out.resolve()
    command = ["deepr", "run", "--out", out, "--set", f"size={options.size}"]
    for name in ("data", "config"):
        command += [f"--{name}", path.resolve()] if (path := vars(options)[name]) else []
    report("cold", command, scratch)
    if options.cold_only:
        return
    report("nothing changed", command, scratch)
    for stamp in out.glob("private/chapters/*/.key"):
        stamp.unlink()
    report("every chapter run again, with its fits cached", command, scratch)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
