"""How to reach the cluster. Both Kafka clients are configured from this alone."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?")
# Users may not set these properties: each has a setting, or a delivery guarantee depends on it.
_RESERVED = re.compile(
    r"bootstrap\.servers|metadata\.broker\.list|security\..*|sasl\..*|enable\.(ssl|sasl)\..*"
    r"|ssl\.(?!endpoint\.identification\.algorithm$).*|group\..*|enable\.auto\..*"
    r"|auto\.(offset|commit)\..*|isolation\.level|enable\.(idempotence|gapless.*|partition\.eof)"
    r"|(request\.required\.)?acks|transactional\.id|partitioner|partition\.assignment\.strategy"
    r"|(message|delivery)\.timeout\.ms|delivery\.report\..*|(message\.send\.max\.)?retries|test\..*"
)


class Connection(Struct, frozen=True, kw_only=True):
    brokers: str = "127.0.0.1:9092"
    prefix: str = "rankdrift."
    connect_timeout: float = 10.0
    replicas: Annotated[int, Meta(ge=1, le=1000)] | None = None
    client_properties: dict[str, Any] | str = ""

    tls: bool = False
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    tls_key_password: str | None = None

    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    sasl_username: str | None = None
    sasl_password: str | None = None
    oauth_token_url: str | None = None
    oauth_scope: str | None = None
    oauth_extensions: dict[str, Any] | str = ""
    oauth_token_file: str | None = None
    aws_region: str | None = None

    def __post_init__(self) -> None:
        if not all(_ADDRESS.fullmatch(address) for address in self.addresses):
            # The value is not echoed: a URL given here may hold a password.
            raise ValueError("brokers must be host:port, or several joined by commas")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", self.prefix):
            raise ValueError(f"prefix {self.prefix!r} may hold only letters, digits, . _ and -")
        if not 0 < self.connect_timeout <= 3600:
            raise ValueError("connect_timeout must be above 0 and at most 3600 seconds")
        self._check_sasl()
        for key in filter(_RESERVED.fullmatch, self.properties):
            raise ValueError(
                f"client_properties cannot set {key}: it has a setting of its own, or a guarantee "
                "rests on it"
            )
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("set tls_cert_file and tls_key_file together")
        for name in ("tls_ca_file", "tls_cert_file", "tls_key_file"):
            path = getattr(self, name)
            if path is not None and not self.tls:
                raise ValueError(f"{name} is set but tls is not: set tls = true")
            if path is not None and not Path(path).is_file():
                raise ValueError(f"{name} {path!r} is not a file")

    def _check_sasl(self) -> None:
        sources = sum(map(bool, (self.oauth_token_url, self.oauth_token_file, self.aws_region)))
        if sources != (self.sasl_mechanism == "OAUTHBEARER") or (self.extensions and not sources):
            raise ValueError(
                "sasl_mechanism = OAUTHBEARER goes with one of oauth_token_url, oauth_token_file "
                "and aws_region"
            )
        if self.oauth_token_url and not self.oauth_token_url.startswith(("https://", "http://")):
            raise ValueError("oauth_token_url must start with https://")
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(sasl) and not all(sasl) and not (self.oauth_token_file or self.aws_region):
            raise ValueError("set sasl_mechanism, sasl_username and sasl_password together")

    def __repr__(self) -> str:
        return f"Connection(brokers={self.brokers!r}, prefix={self.prefix!r})"

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.brokers.split(",")]

    @property
    def properties(self) -> dict[str, str]:
        return _pairs("client_properties", self.client_properties)

    @property
    def extensions(self) -> dict[str, str]:
        return _pairs("oauth_extensions", self.oauth_extensions)

    @property
    def protocol(self) -> str:
        transport = "SSL" if self.tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl_mechanism else transport

    def name(self, short: str) -> str:
        """The full name of a topic or a consumer group."""
        return self.prefix + short


def _pairs(setting: str, given: dict[str, Any] | str, path: str = "") -> dict[str, str]:
    """Read `a=1,b=2` or a TOML table. TOML nests keys that have dots, so they are joined again."""
    if isinstance(given, str):
        parts = [part.partition("=") for part in given.split(",") if part.strip()]
        if not all(sign for _, sign, _ in parts):
            raise ValueError(f"{setting} takes a table, or key=value pairs joined by commas")
        return {key.strip(): value.strip() for key, _, value in parts}
    pairs: dict[str, str] = {}
    for key, value in given.items():
        if isinstance(value, dict):
            pairs |= _pairs(setting, value, f"{path}{key}.")
        else:
            pairs[path + key] = str(value).lower() if isinstance(value, bool) else str(value)
    return pairs
