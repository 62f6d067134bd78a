"""Every command, against a broker that demands TLS, an identity, and the ACLs of docs/deploy.md."""

import base64
import json
import re
import ssl
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote_plus

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from deploy.kafka.local_kafka import Cluster, free_port, missing_programs
from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.tokens import token_for
from rankdrift.settings.connection import Connection
from rankdrift.settings.load import load_settings
from support.pipeline import Pipeline
from support.processes import ROOT, run, wait_until
from tests.programs import need, need_programs

PASSWORD = "s3cret, with=signs & ü"
KEY_PASSWORD = "key-s3cret"
# An account for each row of the table of ACLs, by the row's first command.
USERS = {
    "topics": "creator",
    "topics --reset-state": "resetter",
    "topics --grow": "grower",
    "streams": "operator",
    "worker": "worker",
    "ingest": "copier",
    "serve": "server",
    "tail": "reader",
    "rankdrift-produce": "writer",
}
RESOURCES = "TOPIC", "GROUP", "TRANSACTIONAL_ID"
SCRAM = {
    "SCRAM-SHA-256": ScramMechanism.SCRAM_SHA_256,
    "SCRAM-SHA-512": ScramMechanism.SCRAM_SHA_512,
}


def make_certificates(folder):
    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        request = ["req", "-x509", "-subj", f"/CN={name}", "-out", f"{name}.pem", *key]
        run("openssl", *request, *options, cwd=folder, check=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for authority in ("ca", "other-ca"):
        issue(authority, "-nodes")  # with no key usage, which Python 3.13 would demand
    issue("broker", "-nodes", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("worker", "-passout", f"pass:{KEY_PASSWORD}", *signed)
    chain = (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    (folder / "keystore.pem").write_text(chain)


def broker_properties(folder):
    def login(module, options=""):
        return f"org.apache.kafka.common.security.{module} required {options};"

    escaped = PASSWORD.replace("ü", r"\u00fc")  # a properties file is not UTF-8
    accounts = " ".join(f'user_{user}="{escaped}"' for user in USERS.values())
    logins = {mechanism: login("scram.ScramLoginModule") for mechanism in SCRAM}
    logins["PLAIN"] = login("plain.PlainLoginModule", accounts)
    # The broker's own validator takes unsigned tokens, and checks their subject and expiry.
    logins["OAUTHBEARER"] = login(
        "oauthbearer.OAuthBearerLoginModule", 'unsecuredLoginStringClaim_sub="x"'
    )
    return {
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": ",".join(logins),
        **{f"listener.name.sasl_ssl.{m.lower()}.sasl.jaas.config": v for m, v in logins.items()},
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        # The plain listener is for the broker itself and the test's own set-up.
        "super.users": "User:ANONYMOUS",
    }


def documented_acls():
    page = (ROOT / "docs/deploy.md").read_text().split("## ACLs")[1].split("\n## ")[0]
    for command, *rights in re.findall(r"^\| `(.*?)`.*?\|(.*)\|(.*)\|(.*)\|$", page, re.M):
        for resource, operations in zip(RESOURCES, rights, strict=True):
            for operation in re.findall(r"\w+", operations):
                name = operation.replace("Configs", "_Configs").upper()
                user = f"User:{USERS[command]}"
                yield AclBinding(resource, "t", "PREFIXED", user, "*", name, "ALLOW")
    yield AclBinding("TOPIC", "votes", "LITERAL", "User:copier", "*", "READ", "ALLOW")


class Secured:
    def __init__(self, folder, plain_address, ports):
        self.folder, self.plain_address, self.ports = folder, plain_address, ports
        (folder / "password").write_text(f"{PASSWORD}\n", encoding="utf-8")

    def variables(self, user, mechanism="SCRAM-SHA-512", **changes):
        """A mechanism of None stands for a client certificate."""
        settings = {"tls": "true", "tls_ca_file": self.folder / "ca.pem", "log_level": "debug"}
        if mechanism:
            settings |= {
                "brokers": f"127.0.0.1:{self.ports['SASL_SSL']}",
                "sasl_mechanism": mechanism,
                "sasl_username": user,
                "sasl_password_file": self.folder / "password",
            }
        else:
            settings |= {
                "brokers": f"127.0.0.1:{self.ports['SSL']}",
                "tls_cert_file": self.folder / f"{user}.pem",
                "tls_key_file": self.folder / f"{user}.key",
                "tls_key_password": KEY_PASSWORD,
            }
        return {f"RANKDRIFT_{k.upper()}": str(v) for k, v in (settings | changes).items()}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    need(*missing_programs())
    need_programs("openssl")
    folder = tmp_path_factory.mktemp("secured")
    make_certificates(folder)
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    with Cluster(folder, properties=broker_properties(folder), extra_listeners=ports) as cluster:
        admin, acls = connect(Connection(brokers=cluster.address)), list(documented_acls())
        for mechanism in SCRAM.values():
            info = ScramCredentialInfo(mechanism, 4096)
            accounts = [
                UserScramCredentialUpsertion(user, info, PASSWORD.encode())
                for user in USERS.values()
            ]
            for answer in admin.alter_user_scram_credentials(accounts).values():
                answer.result()
        admin.create_acls(acls)
        everything = AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
        wait_until(lambda: len(admin.describe_acls(everything).result()) == len(acls), "the ACLs")
        yield Secured(folder, cluster.address, ports)


@pytest.fixture
def observer(secured, spawn):
    with closing(Pipeline(secured.plain_address, spawn)) as pipeline:
        yield pipeline


def assert_no_secret(text):
    assert "s3cret" not in text
    assert base64.b64encode(f"\0worker\0{PASSWORD}".encode()).decode() not in text


def test_each_command_works_with_only_its_documented_rights(secured, observer, spawn):
    def variables(user):
        return secured.variables(user, prefix=observer.connection.prefix)

    def succeed(user, *command):
        done = run(*command, env=variables(user))
        assert done.returncode == 0, done.stderr
        assert_no_secret(done.stdout + done.stderr)
        assert "authoriz" not in done.stderr.lower()
        return done.stdout

    assert "created" in succeed("creator", "rankdrift", "topics", "--partitions", 1)
    succeed("writer", "rankdrift-produce", "mixture", "--count", 300)
    refit = spawn("rankdrift", "refit", "--components", 2, env=variables("worker"))
    refit.wait_for(lambda: observer.messages("mixtures"), "a mixture", 200)
    assert refit.stop() == 0
    assert_no_secret(refit.log)
    mixture = json.loads(succeed("reader", "rankdrift", "tail", "mixture", "--json", "--count", 1))
    assert mixture["rankings"] == 300
    server = spawn("rankdrift", "serve", "--port", 0, env=variables("server")).wait_until_ready()
    assert (server.status("/api/v1/streams/mixture/mixture"), server.stop()) == (200, 0)
    assert "authoriz" not in server.log.lower()
    worker = spawn(
        "rankdrift", "worker", "--metrics-port", 0, env=variables("worker")
    ).wait_until_ready()
    backup = secured.folder / "backup"
    for command in ("export", backup), ("delete", "mixture", "--yes"), ("import", backup):
        assert "sent" not in succeed("operator", "rankdrift", "streams", *command)
    assert "learned again" in succeed(
        "operator", "rankdrift", "streams", "rebuild", "mixture", "-y"
    )
    assert worker.stop() == 0
    succeed("grower", "rankdrift", "topics", "--grow", 4, "--partitioner", "murmur2")
    assert "created" in succeed(
        "resetter", "rankdrift", "topics", "--reset-state", "rankings", "--yes"
    )


def test_ingest_works_with_only_its_documented_rights(secured, observer, spawn, tmp_path):
    observer.create_topics(1).admin.create_topics([NewTopic("votes", 1)])["votes"].result()
    producer = observer.producer()
    producer.produce("votes", b'{"order": ["a", "b"]}')
    assert producer.flush(60) == 0
    (config := tmp_path / "own.toml").write_text('[sources.s]\ntopic = "votes"\nranking = "order"')
    settings = {"prefix": observer.connection.prefix, "config": config}
    refused = run("rankdrift", "ingest", env=secured.variables("worker", **settings))
    assert (refused.returncode, "authoriz" in refused.stderr.splitlines()[-1]) == (1, True)
    ingest = spawn("rankdrift", "ingest", env=secured.variables("copier", **settings))
    ingest.wait_for(lambda: observer.messages("rankings"), "the ballot")
    assert ingest.stop() == 0
    assert_no_secret(ingest.log)


def test_workers_hand_state_on_under_each_way_to_authenticate(secured, observer, spawn):
    observer.create_topics(1)
    for number, mechanism in enumerate(["PLAIN", *SCRAM, None], start=1):
        env = secured.variables("worker", mechanism, prefix=observer.connection.prefix)
        observer.send("rankings", [("poll", {"ranking": ["a", "b"]})] * 10)
        worker = spawn("rankdrift", "worker", env=env)
        observer.drain(worker, 200)
        assert worker.stop() == 0
        assert observer.messages("consensus")[-1]["events"] == 10 * number
        assert " INFO aiokafka" in worker.log  # so debug logging is on
        assert_no_secret(worker.log)


def token(user, seconds):
    claims = {"sub": user, "iat": time.time(), "exp": time.time() + seconds}
    parts = (json.dumps(own).encode() for own in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(own).decode().rstrip("=") + "." for own in parts)


@pytest.fixture
def provider():
    """A stand-in for an OIDC provider, whose tokens last six seconds. Yields its URL and grants."""
    granted, login = [], base64.b64encode(f"worker:{quote_plus(PASSWORD)}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Authorization"] != f"Basic {login}":
                return self.send_error(401)
            granted.append(form)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"access_token": token("worker", 6), "expires_in": 6}).encode()
            )
            return None

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token", granted
        server.shutdown()


def test_a_worker_outlives_its_tokens(secured, observer, spawn, provider, tmp_path):
    (url, granted), prefix = provider, observer.create_topics(1).connection.prefix

    def variables(**changes):
        own = secured.variables("worker", "OAUTHBEARER", prefix=prefix, **changes)
        return own | {"no_proxy": "127.0.0.1"}

    worker = spawn("rankdrift", "worker", env=variables(oauth_token_url=url, oauth_scope="kafka"))
    for turn in 1, 2:
        observer.send("rankings", [("poll", {"ranking": ["a", "b"]})])
        observer.drain(worker)
        later = len(granted) + 3 * (turn == 1)
        worker.wait_for(lambda later=later: len(granted) >= later, "its tokens to expire")
    assert (worker.stop(), observer.messages("consensus")[-1]["events"]) == (0, 2)
    assert granted[0] == b"grant_type=client_credentials&scope=kafka"
    assert_no_secret(worker.log)
    assert token("worker", 6)[:20] not in worker.log

    wrong = run("rankdrift", "worker", env=variables(oauth_token_url=url, sasl_password="s3cret"))
    (line,) = wrong.stderr.splitlines()
    assert "cannot get a token" in line
    for seconds, status in (600, 0), (-600, 1):
        (file := tmp_path / "token").write_text(token("worker", seconds) + "\n")
        listed = run("rankdrift", "streams", "list", env=variables(oauth_token_file=file))
        assert (listed.returncode, len(listed.stderr.splitlines())) == (status, status)


def test_an_msk_token_is_a_signed_request_for_the_region(monkeypatch):
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    made = token_for(Connection(sasl_mechanism="OAUTHBEARER", aws_region="eu-north-1"))
    request = base64.urlsafe_b64decode(made.value + "==").decode()
    assert ("eu-north-1" in request, "X-Amz-Signature=" in request) == (True, True)
    assert 800 < made.expires_at - time.time() < 910


def test_both_clients_trust_a_plain_authority_and_a_refusal_is_one_line(secured, monkeypatch):
    usual = ssl.create_default_context

    def strict(**options):  # as from Python 3.13 on
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    for name, value in secured.variables("worker").items():
        monkeypatch.setenv(name, value)
    Reader(load_settings()).close()
    with pytest.raises(RankdriftError, match=r"^cannot reach Kafka.*CERTIFICATE_VERIFY_FAILED.*$"):
        Reader(load_settings(tls_ca_file=str(secured.folder / "other-ca.pem")))


@pytest.mark.parametrize(
    ("command", "mechanism", "changes", "cause"),
    [
        ("worker", "PLAIN", {"sasl_password": "wrong-s3cret"}, "check sasl_username"),
        ("topics", "SCRAM-SHA-256", {"sasl_password": "wrong-s3cret"}, "check sasl_username"),
        ("topics", "PLAIN", {"tls_ca_file": "other-ca.pem"}, "check tls_ca_file"),
        ("topics", None, {"tls_key_password": "wrong-s3cret"}, "tls_key_password"),
        ("topics", None, {"tls_cert_file": "", "tls_key_file": ""}, "tls_cert_file"),
    ],
)
def test_a_wrong_credential_fails_at_once_and_names_the_setting(
    secured, command, mechanism, changes, cause
):
    env = secured.variables("worker", mechanism, connect_timeout=120, **changes)
    started = time.monotonic()
    done = run("rankdrift", command, env=env, cwd=secured.folder)
    assert time.monotonic() - started < 60  # it did not wait for connect_timeout
    assert done.returncode != 0
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert_no_secret(done.stderr)


def test_a_broker_that_hangs_up_is_tried_for_the_whole_timeout(secured):
    without_sasl = Connection(
        brokers=f"127.0.0.1:{secured.ports['SASL_SSL']}",
        tls=True,
        tls_ca_file=str(secured.folder / "ca.pem"),
        connect_timeout=2,
    )
    started = time.monotonic()
    with pytest.raises(RankdriftError, match="sasl settings"):
        connect(without_sasl)
    assert time.monotonic() - started >= 2


def test_a_worker_that_may_not_write_stops_and_says_so(secured, observer, spawn):
    observer.create_topics(1).send("rankings", [("poll", {"ranking": ["a", "b"]})])
    env = secured.variables("reader", prefix=observer.connection.prefix, log_level="info")
    worker = spawn("rankdrift", "worker", env=env)
    assert worker.popen.wait(120) == 1
    assert "authoriz" in worker.log.splitlines()[-1].lower()
