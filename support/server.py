"""A running `rankdrift serve`, and requests to it."""

import json
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import quote

TOKEN = "s3cret-token"


class Answer(NamedTuple):
    status: int
    body: Any
    headers: Any


class Server:
    def __init__(self, pipeline, port=0, **settings):
        self.process = pipeline.start("serve", "--port", port, **{"api_token": TOKEN} | settings)
        self.address = self.process.address

    def wait_until_ready(self, seconds=90):
        self.wait_for(lambda: self.request("GET", "/readyz").status == 200, "readiness", seconds)
        return self

    def wait_for(self, *arguments):
        return self.process.wait_for(*arguments)

    def connect(self):
        return HTTPConnection(self.address, timeout=60)

    def request(self, method, path, body=None, **headers):
        connection = self.connect()
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            data = response.read()
        finally:
            connection.close()
        is_json = response.headers.get_content_type() == "application/json"
        return Answer(response.status, json.loads(data) if is_json else data, response.headers)

    def get(self, stream, rest=""):
        return self.request("GET", path_of(stream, rest))

    def post(self, stream, rest, body, token=TOKEN):
        return self.write("POST", stream, rest, body, token)

    def write(self, method, stream, rest, body=None, token=TOKEN):
        data = json.dumps(body) if isinstance(body, dict | list) else body
        return self.request(method, path_of(stream, rest), data, Authorization=f"Bearer {token}")

    def wait_for_ballots(self, stream, count):
        self.wait_for(lambda: self.get(stream).body.get("events") == count, f"{count} ballots")
        return self.get(stream).body


def path_of(stream, rest=""):
    return f"/api/v1/streams/{quote(stream, safe='')}{rest}"
