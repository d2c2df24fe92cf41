"""The real `openml` client against a server on loopback."""

import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import credit_table

from piper_automl import PiperError
from piper_automl.tables.sources import read_source

NAMESPACE = 'xmlns:oml="http://openml.org/openml"'


class FakeOpenML(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if not re.search(r"/data/\d+$", self.path):
            X, y = credit_table()
            is_table = self.path.endswith(".pq")
            return self.send(200, X.assign(risk=y).to_parquet() if is_table else b"<LocationConstraint/>")
        behaviour = server.behaviours.pop(0)
        if behaviour == "hang":
            return server.closing.wait()
        if behaviour == "busy":
            return self.send(503, b"<html><body>Service Unavailable</body></html>")
        if behaviour == "unknown":
            return self.send_xml(412, "error", code=111, message="Unknown dataset")
        base = f"http://127.0.0.1:{server.server_port}"
        links = {"url": f"{base}/credit.arff", "parquet_url": f"{base}/datasets/7/dataset_7.pq"}
        facts = {"id": 7, "name": "credit", "version": 2, "description": "made up", "format": "ARFF"}
        return self.send_xml(200, "data_set_description", **facts, **links, default_target_attribute="risk")

    do_HEAD = do_GET

    def send_xml(self, status, root, **fields):
        inner = "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in fields.items())
        self.send(status, f"<oml:{root} {NAMESPACE}>{inner}</oml:{root}>".encode())

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeOpenML) as server:
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = tmp_path / ("openml" if sys.platform == "linux" else ".openml") / "config"
        config.parent.mkdir()
        config.write_text(f"server=http://127.0.0.1:{server.server_port}/api/v1/xml\n")
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("OPENML_CACHE_DIR", str(tmp_path / "cache"))
        yield server
        server.closing.set()
        server.shutdown()


def test_a_busy_server_is_asked_again(server):
    server.behaviours = ["busy", "answer"]
    source = read_source("openml:7")
    X, y = source.split(None)
    assert (source.name, source.version, X.shape, y.name) == ("credit", 2, (240, 3), "risk")


def test_an_unknown_dataset_is_not_asked_for_again(server):
    server.behaviours = ["unknown", "answer"]
    with pytest.raises(PiperError, match=r"127\.0\.0\.1.* refused dataset 7: Unknown dataset"):
        read_source("openml:7")


def test_a_silent_server_times_out(server):
    server.behaviours = ["hang"]
    with pytest.raises(PiperError, match=r"dataset 7 in 1 attempts.*no answer within 4 seconds"):
        read_source("openml:7", timeout=4, attempts=1)
