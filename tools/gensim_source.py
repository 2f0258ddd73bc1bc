"""Put a source of gensim that Python 3.14 can compile in `.gensim`, for uv or pip to install.

PyPI has no build of gensim 4.4.0 for 3.14, and its source comes with C files from a Cython that is
too old. Without those files, gensim's own set-up writes new ones. Delete this script, and
`tool.uv.sources`, once PyPI has such a build.
"""

import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

ARCHIVE = "gensim-4.4.0.tar.gz"
SHA256 = "a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"
TARGET = Path(__file__).resolve().parent.parent / ".gensim"
# The archive lacks the Cython source of this one module, on spelling, which word2vec does not use.
LEFT_OUT = {"setup.py": "similarities.fastss", "gensim/similarities/__init__.py": ".levenshtein"}


def main(scratch: Path) -> None:
    (scratch / "wanted.txt").write_text(f"gensim==4.4.0 --hash=sha256:{SHA256}")
    download = ["download", "--quiet", "--no-deps", "--no-binary", "gensim", "-r", "wanted.txt"]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=scratch, check=True)
    with tarfile.open(scratch / ARCHIVE) as archive:
        archive.extractall(scratch, filter="data")
    source = scratch / ARCHIVE.removesuffix(".tar.gz")
    for stale in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        stale.unlink()
    for name, module in LEFT_OUT.items():
        lines = (source / name).read_bytes().splitlines(keepends=True)
        (source / name).write_bytes(b"".join(one for one in lines if module.encode() not in one))
    source.move(TARGET)


if __name__ == "__main__" and not TARGET.exists():
    with TemporaryDirectory() as folder:
        main(Path(folder))
