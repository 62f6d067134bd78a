"""A small stand-in for a Schema Registry: the few routes that serialisers and readers call."""

import base64
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

NOT_FOUND = 404, {"error_code": 40403, "message": "Schema not found"}


class Registry:
    """While `outage` is set, it is the status and body of every answer."""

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
        for own in self._schemas:
            by_version = f"/subjects/{own['subject']}/versions/{own['version']}"
            names = f"/schemas/ids/{own['id']}", f"/schemas/guids/{own['guid']}", by_version
            if unquote(path) in names:
                # A real one gives Protobuf as source text, unless asked for a descriptor.
                as_text = own.get("schemaType") == "PROTOBUF" and "format=serialized" not in query
                return 200, own | ({"schema": 'syntax = "proto3";'} if as_text else {})
        return NOT_FOUND

    def _register(self, subject, request):
        versions = [own for own in self._schemas if own["subject"] == subject]
        for own in versions:
            if own["schema"] == request["schema"]:
                return own
        number = len(self._schemas) + 1
        names = {"id": number, "guid": str(uuid.UUID(int=number))}
        self._schemas.append(request | names | {"subject": subject, "version": len(versions) + 1})
        return self._schemas[-1]
