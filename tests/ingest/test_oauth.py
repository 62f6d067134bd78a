import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote_plus

from rankdrift.kafka.tokens import token_for
from rankdrift.settings.connection import Connection


def test_a_clients_id_and_secret_reach_the_provider_as_they_are(monkeypatch):
    logins = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            login = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
            logins.append([*map(unquote_plus, login.split(":", 1))])  # RFC 6749, 2.3.1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"access_token": "granted"}')

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        connection = Connection(
            sasl_mechanism="OAUTHBEARER",
            sasl_username="urn:app:ingest",
            sasl_password="a+b %41/é=",
            oauth_token_url=f"http://127.0.0.1:{server.server_port}/token",
        )
        assert token_for(connection).value == "granted"
    assert logins == [["urn:app:ingest", "a+b %41/é="]]
