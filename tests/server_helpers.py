"""A real `panoexport serve` on a free port of the loopback."""

import http.client
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

TOKEN = "a-token-for-these-tests"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def on(cls, connection):
        response = connection.getresponse()
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), process.stderr.read()
        self.port = urlsplit(self.address).port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def ask(self, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            return Answer.on(connection)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("/metrics", Authorization=f"Bearer {TOKEN}").body.decode())
        samples = [sample for family in families for sample in family.samples]
        return sum(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))


@contextmanager
def serving(model, *options, token=""):
    command = [sys.executable, "-m", "panoexport.cli", "serve", model, "--port", 0, "--device", "cpu", *options]
    environment = os.environ | {"PANOEXPORT_TOKEN": token}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), env=environment, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.kill()
