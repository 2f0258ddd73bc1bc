"""`deepr fetch`: public data from its publishers. No other command uses the network."""

import shutil
import zlib
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any
from zipfile import BadZipFile, ZipFile

import pooch
import requests
import yaml
from tqdm import tqdm

from deeprlib.errors import UserError, no_such
from deeprlib.paths import DATA
from deeprlib.records.files import SUFFIX, data_files

PUBLISHERS = DATA / "publishers.yml"
RECORDED = ("meps", "uci-diabetes-130", "de-synpuf")  # the folders that `deepr record` reads
SILENT_SECONDS = 60
BAR = "{l_bar}{bar}| {n_fmt}B of {total_fmt}B"  # no speed: pooch resets the clock at the end


def fetch(name: str, out: Path) -> None:
    """Put one data set in `out` or, for `all`, each of the recorded ones in a folder there."""
    known = yaml.safe_load(PUBLISHERS.read_bytes())
    if name not in (names := [*known, "all"]):
        raise UserError(f"{no_such('data set', name, names)} The names are {', '.join(names)}.")
    folders = {one: out / one for one in RECORDED} if name == "all" else {name: out}
    for one, folder in folders.items():
        _fetch_set(known[one], folder)


def _fetch_set(source: dict[str, Any], out: Path) -> None:
    notes = (fill(f"{key.title()}: {source[key]}", 100) for key in ("terms", "credit"))
    print(source["title"], source["page"], *notes, sep="\n", flush=True)
    out.mkdir(parents=True, exist_ok=True)
    archives, fetched = source["archives"], 0
    for number, name in enumerate(archives, 1):
        files = [out / file.format(name) for file in source["files"]]
        if wanted := [file for file in files if not _is_there(file)]:
            label = f"{number}/{len(archives)} {name}"
            fetched += _fetch_archive(source["address"].format(name), label, wanted, out)
    kept = len(archives) * len(source["files"]) - fetched
    print(f"Files in {out}: {fetched} fetched, and {kept} already there and left unchanged.")


def _is_there(file: Path) -> bool:
    """A copy in another format counts, since the readers refuse two files of one table."""
    others = data_files(file.parent) if file.parent.is_dir() else []
    tables = {SUFFIX.sub("", other.name).lower() for other in others}
    return file.exists() or file.is_symlink() or SUFFIX.sub("", file.name).lower() in tables


def _fetch_archive(address: str, label: str, wanted: list[Path], out: Path) -> int:
    """The number of files placed. They move within one disk, so each appears whole."""
    with TemporaryDirectory(prefix=".deepr-fetch-", dir=out) as temporary:
        archive = Path(temporary, "archive.zip")
        try:
            _download(address, archive, label)
            _unpack(archive, [file.name for file in wanted])
        except UserError as cause:
            raise UserError(
                f"Could not fetch {address} ({cause}). Run the command again to resume, or get "
                f"that archive from the publisher's page and put its files in {out}."
            ) from None
        wanted = [file for file in wanted if not _is_there(file)]  # one may have come meanwhile
        for file in wanted:
            file.parent.mkdir(exist_ok=True)
            archive.with_name(file.name).rename(file)
    return len(wanted)


def _download(address: str, archive: Path, label: str) -> None:
    # pooch sets the total, but takes a bar without one for no bar.
    with tqdm(desc=label, total=1, unit_scale=True, bar_format=BAR) as bar:
        try:
            pooch.HTTPDownloader(bar, 2**16, timeout=SILENT_SECONDS)(address, archive, None)
        except requests.RequestException as error:
            bar.leave = False
            if error.response is not None:
                raise UserError(f"the server answered {error.response.status_code}") from None
            if isinstance(error, requests.exceptions.SSLError):
                raise UserError("no trusted connection could be made") from None
            raise UserError("the connection failed or was cut") from None


def _unpack(archive: Path, names: list[str]) -> None:
    """Copy the named files to beside the archive. Its own paths never decide where one goes."""
    with archive.open("rb") as file:
        if file.read(1024).strip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise UserError("the server sent a web page in place of the archive")
    try:
        with ZipFile(archive) as zipped:
            # Windows paths split at either kind of slash.
            paths = {member: PureWindowsPath(member) for member in zipped.namelist()}
            if any(path.anchor or ".." in path.parts for path in paths.values()):
                raise UserError("the archive has a path that leads out of its folder")
            for name in names:
                found = [one for one, path in paths.items() if path.name.lower() == name.lower()]
                if len(found) != 1:
                    raise UserError(f"the archive has {len(found)} files named {name}")
                with zipped.open(found[0]) as member, archive.with_name(name).open("wb") as copy:
                    shutil.copyfileobj(member, copy)
    except BadZipFile, EOFError, zlib.error:
        raise UserError("the archive is damaged or cut short") from None
    except RuntimeError:  # a password, or a method such as Deflate64
        raise UserError("the archive is packed in a way that Python cannot undo") from None
