"""The real `openml` client against a server on loopback."""

import re
import sys
import threading
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from support import credit_table

from piper_automl import PiperError
from piper_automl.files.sources import read_source
from piper_automl.stages.datasets import fetch

NAMESPACE = 'xmlns:oml="http://openml.org/openml"'
# What a row leaves out is 0, or a nominal attribute's first value.
SPARSE_ARFF = (
    b"""@relation words
@attribute row numeric
@attribute word-0 numeric
@attribute word-1 numeric
@attribute unused numeric
@attribute risk {202,11,3}
@data
"""
    + b"{0 1,1 0.1,4 11}\n{2 16777217}\n{1 ?,4 3}\n{}\n" * 5
)
SPARSE_VALUES = pd.DataFrame(
    [[0.1, 0, 0, "11"], [0, 16777217, 0, "202"], [None, 0, 0, "3"], [0, 0, 0, "202"]] * 5,
    columns=["word-0", "word-1", "unused", "risk"],
)


class FakeOpenML(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path.endswith(".arff"):
            return self.send(200, SPARSE_ARFF)
        if self.path.endswith(".pq"):
            if server.table is None:
                return self.send(404, b"<Error><Code>NoSuchKey</Code></Error>")
            return self.send(200, server.table.to_parquet())
        if not re.search(r"/data/\d+$", self.path):
            return self.send(200, b"<LocationConstraint/>")
        behaviour = server.behaviours.pop(0)
        if behaviour == "hang":
            return server.closing.wait()
        if behaviour == "busy":
            return self.send(503, b"<html><body>Service Unavailable</body></html>")
        if behaviour == "unknown":
            return self.send_xml(412, "error", code=111, message="Unknown dataset")
        base = f"http://127.0.0.1:{server.server_port}"
        links = {"url": f"{base}/credit.arff", "parquet_url": f"{base}/datasets/7/dataset_7.pq"}
        info = {"id": 7, "name": "credit", "version": 2, "description": "made up", "format": "ARFF"}
        if behaviour == "sparse":
            info |= {"format": "Sparse_ARFF", "row_id_attribute": "row", "md5_checksum": md5(SPARSE_ARFF).hexdigest()}
        return self.send_xml(200, "data_set_description", **info, **links, default_target_attribute="risk")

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
        X, y = credit_table()
        server.closing, server.table = threading.Event(), X.assign(risk=y)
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


@pytest.mark.slow
def test_a_busy_server_is_asked_again(server):
    server.behaviours = ["busy", "answer"]
    source = read_source("openml:7")
    X, y = source.split(None)
    assert (source.name, source.version, X.shape, y.name) == ("credit", 2, (240, 3), "risk")


def test_a_sparse_arff_is_pinned_as_a_parquet_file_of_its_values_is(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.behaviours, server.table, params = ["sparse"], None, {"download": {"attempts": 1}}
    SPARSE_VALUES.to_parquet("words.parquet")
    assert fetch("openml:7", None, params).sha256 == fetch("words.parquet", "risk", params).sha256


def test_an_unknown_dataset_is_not_asked_for_again(server):
    server.behaviours = ["unknown", "answer"]
    with pytest.raises(PiperError, match=r"127\.0\.0\.1.* refused dataset 7: Unknown dataset"):
        read_source("openml:7")


def test_a_silent_server_times_out(server):
    server.behaviours = ["hang"]
    with pytest.raises(PiperError, match=r"dataset 7 in 1 attempts.*no answer within 4 seconds"):
        read_source("openml:7", timeout=4, attempts=1)
