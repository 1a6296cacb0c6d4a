import hashlib
import io
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from patchbench import DataError
from patchbench.cli.data import app
from patchbench.data import open_dataset
from patchbench_datasets import _fetching, caltech101, vehicles


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    """A text stands for a link to that place."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """Gives its `answers` in turn, and then the last for ever: a body, a status, or a body to cut short."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = http.answers[min(http.requests, len(http.answers) - 1)]
            http.requests += 1
            if isinstance(answer, int):
                return self.send_error(answer)
            body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            return self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.url = 0, f"http://127.0.0.1:{http.server_port}/archive"
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield http
        http.shutdown()


def visible(download):
    return sorted(path.name for path in download.folder.parent.rglob("*") if path.suffix != ".lock")


FILES = {
    "repo-3d12/images/test/car_0001_cam1.jpg": b"one",
    "repo-3d12/images/train/motorcycle_0001_cam1.jpg": b"no",
}
LISTING = f"{hashlib.sha256(b'one').hexdigest()}  images/test/car_0001_cam1.jpg\n"


@pytest.fixture
def download(server):
    return replace(vehicles.DOWNLOAD, url=server.url, content=hashlib.sha256(LISTING.encode()).hexdigest())


def test_a_download_is_retried_verified_and_made_once(server, download):
    server.answers = [503, (zipped(FILES)[:50], 5000), zipped(FILES)]
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda _: download.fetch(), range(2))) == {download.folder}
    assert visible(download) == ["car_0001_cam1.jpg", "images", "test", "vehicles"] and server.requests == 3


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (404, "404"),
        (b"<html>Sign in</html>", "not a zip file"),
        (zipped({**FILES, "repo-3d12/images/test/car_0001_cam1.jpg": b"two"}), "have the checksum"),
        (zipped({"readme": b""}), "no files under images"),
        (zipped({**FILES, "../outside": b""}), "outside the folder"),
        (tarred({**FILES, "/outside": b""}), "outside the folder"),
        (tarred(FILES)[:-40], "Cannot fetch"),
        (zipped({**FILES, "zeros": bytes(2**21)}), "unpacks past the limit"),
        ((b"", 2**40), "Cannot fetch"),
        (bytes(2**20 + 1), "it is past the limit"),
    ],
    ids=range(10),
)
def test_a_bad_download_leaves_nothing(server, download, monkeypatch, answer, message):
    monkeypatch.setattr(_fetching, "MOST_UNPACKED_BYTES", 2**20)
    server.answers = [answer]
    with pytest.raises(DataError, match=message):
        download.fetch()
    assert visible(download) == []


def test_retries_do_not_add_up_to_the_limit(server, download, monkeypatch):
    monkeypatch.setattr(_fetching, "MOST_UNPACKED_BYTES", 2**20)
    server.answers = [(bytes(700_000), 800_000)] * 2 + [zipped(FILES)]
    assert download.fetch() == download.folder


def test_links_are_not_unpacked(server, download):
    server.answers = [tarred({"images/test/car_0002_cam1.jpg": "../../../elsewhere", **FILES})]
    download.fetch()
    assert "car_0002_cam1.jpg" not in visible(download)


def test_caltech_comes_from_its_nested_archive(server, write, monkeypatch):
    folder = write(
        f"101_ObjectCategories/{name}/image_000{i}.jpg"
        for name in ("Faces", "BACKGROUND_Google")
        for i in (1, 2)
    )
    inner = tarred({path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.jpg")})
    server.answers = [
        zipped(
            {"__MACOSX/._101_ObjectCategories.tar.gz": b"", "caltech-101/101_ObjectCategories.tar.gz": inner}
        )
    ]
    download = replace(caltech101.DOWNLOAD, url=server.url)
    with pytest.raises(DataError, match="SHA256"):
        download.fetch()
    monkeypatch.setattr(
        caltech101, "DOWNLOAD", replace(download, sha256=hashlib.sha256(server.answers[0]).hexdigest())
    )
    assert (
        sorted(each.label for each in open_dataset("caltech101").samples)
        == ["Faces"] * 2 + ["background"] * 2
    )


def test_a_set_without_a_checksum_is_fetched_by_hand(write, tmp_path):
    def run(*arguments):
        return " ".join(CliRunner().invoke(app, arguments, catch_exceptions=False).output.split())

    image = (write(["a.pgm"]) / "a.pgm").read_bytes()
    files = dict.fromkeys(
        ["TrainImages/pos-0.pgm", "TestImages/test-0.pgm", "TestImages_Scale/test-0.pgm"], image
    )
    files |= {"trueLocations.txt": b"0: (4,-2) (6,14)\r\n", "trueLocations_Scale.txt": b"0: (6,-1,156)\n"}
    (tmp_path / "CarData.tar.gz").write_bytes(tarred({f"CarData/{name}": files[name] for name in files}))
    assert "uiuc-cars by hand" in run("list")
    with pytest.raises(DataError, match="--from FILE"):
        run("fetch", "uiuc-cars")
    run("fetch", "uiuc-cars", "--from", "CarData.tar.gz")
    assert "uiuc-cars present" in run("list") and "2 scenes with 3 objects" in run("check", "uiuc-cars")
    assert {each.subset: each.objects for each in open_dataset("uiuc-cars").samples} == {
        None: None,
        "single-scale": ((4, -2, 40, 100), (6, 14, 40, 100)),
        "multi-scale": ((6, -1, 62, 156),),
    }
