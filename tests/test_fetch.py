"""`deepr fetch`, against a server on loopback that stands in for every publisher."""

import io
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from deeprlib.cli import app
from deeprlib.commands import fetch as command
from deeprlib.commands.fetch import fetch
from deeprlib.errors import UserError
from deeprlib.records.readers import meps, mimic, synpuf

KNOWN = yaml.safe_load(command.PUBLISHERS.read_bytes())
ROWS = b"a,b\n" + b"1,2\n" * 500


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, ROWS)
    return buffer.getvalue()


def reply(body, status=200, length=None):
    return status, body, length or len(body)


def held(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    """Serves each archive at /NAME, with its files in a folder and in capitals, as some are."""
    replies, asked = {}, []
    for source in KNOWN.values():
        for name in source["archives"]:
            files = [f"top/{file.format(name).upper()}" for file in source["files"]]
            replies[name] = reply(zipped(*files, "top/unwanted.csv"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path[1:])
            status, body, length = replies[self.path[1:]]
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        address = {"address": f"http://127.0.0.1:{http.server_port}/{{}}"}
        local = tmp_path_factory.mktemp("publishers") / "publishers.yml"
        local.write_text(yaml.safe_dump({name: one | address for name, one in KNOWN.items()}))
        monkeypatch.setattr(command, "PUBLISHERS", local)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(replies=replies, asked=asked)
        http.shutdown()


@pytest.mark.parametrize(
    ("name", "reader"),
    [("meps", meps), ("de-synpuf", synpuf), ("mimic-iv-demo", mimic), ("mimic-iii-demo", mimic)],
)
def test_a_fetched_folder_is_recognised_and_the_terms_are_shown(server, tmp_path, name, reader):
    result = CliRunner().invoke(app, ["fetch", name, "--out", str(tmp_path)])
    assert result.exit_code == 0
    assert reader.recognises(tmp_path)
    assert {(tmp_path / file).read_bytes() for file in held(tmp_path)} == {ROWS}
    said = "".join(result.output.split())
    assert all("".join(KNOWN[name][key].split()) in said for key in ("terms", "credit"))
    assert "100%" in said


def test_all_fills_the_folders_that_record_reads(server, tmp_path):
    fetch("all", tmp_path)
    counts = {folder.name: len(list(folder.iterdir())) for folder in tmp_path.iterdir()}
    assert counts == {"meps": 11 * 6 + 3, "uci-diabetes-130": 2, "de-synpuf": 3}
    assert held(tmp_path / "uci-diabetes-130") == ["IDS_mapping.csv", "diabetic_data.csv"]


GOOD = zipped("h94f.ssp")
DEFLATE64 = re.sub(rb"(?s)(PK\x01\x02.{6})..", b"\\1\x09\x00", GOOD)
FAILURES = {
    "cut": (reply(GOOD[:900], length=len(GOOD)), "was cut"),
    "404": (reply(b"<html>Not found</html>", 404), "answered 404"),
    "page": (reply(b"\n<!DOCTYPE html><html>Back soon</html>"), "web page"),
    "short": (reply(GOOD[:900]), "damaged"),
    "empty": (reply(b""), "damaged"),
    "altered": (reply(GOOD.replace(b"1,2", b"1,3", 1)), "damaged"),
    "deflate64": (reply(DEFLATE64), "cannot undo"),
    "lacking": (reply(zipped("other.ssp")), "0 files named h94f.ssp"),
    "twice": (reply(zipped("a/h94f.ssp", "b/h94f.ssp")), "2 files named h94f.ssp"),
    "escape": (reply(zipped("h94f.ssp", "../../escaped.txt")), "leads out"),
    "backslash": (reply(zipped("..\\h94f.ssp")), "leads out"),
}


@pytest.mark.parametrize(("answer", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_one_line_and_leaves_only_whole_files(server, tmp_path, answer, cause):
    server.replies["h94f"] = answer
    with pytest.raises(UserError, match=cause) as error:
        fetch("meps", tmp_path / "meps")
    assert "\n" not in str(error.value) and "/h94f" in str(error.value)
    assert sorted(p.name for p in tmp_path.rglob("*")) == ["h94d.ssp", "h94e.ssp", "meps"]


def test_an_absolute_path_in_an_archive_is_refused(server, tmp_path):
    server.replies["h94d"] = reply(zipped(str(tmp_path / "h94d.ssp")))
    with pytest.raises(UserError, match="leads out"):
        fetch("meps", tmp_path / "meps")
    assert not held(tmp_path)


def test_a_second_run_asks_only_for_what_is_missing(server, tmp_path):
    server.replies["h94f"] = FAILURES["cut"][0]
    with pytest.raises(UserError):
        fetch("meps", tmp_path)
    server.replies["h94f"] = reply(GOOD)
    server.asked.clear()
    fetch("meps", tmp_path)
    fetch("meps", tmp_path)
    assert server.asked == KNOWN["meps"]["archives"][2:]


def test_files_of_the_users_are_kept_in_any_format(server, tmp_path, capsys):
    mine = ["LICENSE.txt", "admissions.csv.gz", "notes.md"]
    for name in mine:
        (tmp_path / name).write_text("mine")
    (tmp_path / "PATIENTS.csv").symlink_to(tmp_path / "nowhere")
    fetch("mimic-iii-demo", tmp_path)
    assert {(tmp_path / name).read_text() for name in mine} == {"mine"}
    assert not {"ADMISSIONS.csv", "PATIENTS.csv", "nowhere"} & set(held(tmp_path))
    assert "5 fetched, and 3 already there" in capsys.readouterr().out


def test_an_interruption_leaves_nothing(server, tmp_path, monkeypatch):
    def interrupt(member, copy):
        copy.write(member.read(9))
        raise KeyboardInterrupt

    monkeypatch.setattr(command.shutil, "copyfileobj", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fetch("meps", tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_unknown_name_gets_the_nearest(server, tmp_path):
    with pytest.raises(UserError, match=r"Did you mean 'meps'\? The names are .*, all\.$"):
        fetch("mesp", tmp_path / "out")
    assert not server.asked and not list(tmp_path.iterdir())


def test_every_address_is_encrypted():
    assert all(source["address"].startswith("https://") for source in KNOWN.values())
