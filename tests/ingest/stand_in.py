"""A small stand-in for a Schema Registry: the few routes that serialisers and readers call."""

import base64
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

NOT_FOUND = 404, {"error_code": 40403, "message": "Schema not found"}


class Registry:
    """While `outage` is set, it is the status and body of every answer.

    `text_routes` start the paths that ignore format=serialized, as in older registries. With
    `checks_subjects`, an id is not found under a subject that lacks it, as in Karapace.
    """

    text_routes = ()
    checks_subjects = False

    def __init__(self, keystore=None, login=None):
        self.outage, self._login, self._schemas = None, login, []
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, content = registry._answer(self.path, body, self.headers["Authorization"])
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                self.send_header("Content-Length", len(data))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if keystore:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(keystore)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(keystore)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, url, body, authorization):
        if self.outage:
            return self.outage
        if self._login and authorization != f"Basic {base64.b64encode(self._login).decode()}":
            return 401, {"error_code": 401, "message": "Unauthorized"}
        path, query = urlsplit(url)[2:4]
        if body and (match := re.fullmatch(r"/subjects/([^/]+)(/versions)?", path)):
            return 200, self._register(unquote(match[1]), json.loads(body))
        path, found = unquote(path), None
        if match := re.fullmatch(r"/schemas/ids/(\d+)(/subjects)?", path):
            found = self._by_id(int(match[1]), *parse_qs(query).get("subject", [None]))
            if found and match[2]:
                return 200, [found["subject"]]
        for schema in self._schemas:
            by_version = f"/subjects/{schema['subject']}/versions/{schema['version']}"
            if path in (f"/schemas/guids/{schema['guid']}", by_version):
                found = schema
        if found is None:
            return NOT_FOUND
        # A real one gives Protobuf as source text, unless asked for a descriptor.
        as_text = "format=serialized" not in query or path.startswith(self.text_routes)
        if found.get("schemaType") == "PROTOBUF" and as_text:
            return 200, found | {"schema": 'syntax = "proto3";'}
        return 200, found

    def _by_id(self, number, subject):
        """As Confluent's does: under the subject in any context, and else in the default one."""
        schemas = [schema for schema in self._schemas if schema["id"] == number]
        found = [schema for schema in schemas if schema["subject"].split(":")[-1] == subject]
        if not (subject and self.checks_subjects):
            found += [schema for schema in schemas if not context_of(schema["subject"])]
        return next(iter(found), None)

    def _register(self, subject, request):
        versions = [schema for schema in self._schemas if schema["subject"] == subject]
        for schema in versions:
            if schema["schema"] == request["schema"]:
                return schema
        contexts = [context_of(schema["subject"]) for schema in self._schemas]
        guid = str(uuid.UUID(int=len(self._schemas) + 1))
        names = {"id": contexts.count(context_of(subject)) + 1, "guid": guid}
        self._schemas.append(request | names | {"subject": subject, "version": len(versions) + 1})
        return self._schemas[-1]


def context_of(subject):
    return subject.rpartition(":")[0]
