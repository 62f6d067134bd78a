"""How to reach the cluster. Both Kafka clients are configured from this alone."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?")


class Connection(Struct, frozen=True, kw_only=True):
    brokers: str = "127.0.0.1:9092"
    prefix: str = "rankdrift."
    connect_timeout: float = 10.0

    tls: bool = False
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    tls_key_password: str | None = None

    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_username: str | None = None
    sasl_password: str | None = None

    def __post_init__(self) -> None:
        if not all(_ADDRESS.fullmatch(address) for address in self.addresses):
            # The value is not echoed: a URL given here may hold a password.
            raise ValueError("brokers must be host:port, or several joined by commas")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", self.prefix):
            raise ValueError(f"prefix {self.prefix!r} may hold only letters, digits, . _ and -")
        if not 0 < self.connect_timeout <= 3600:
            raise ValueError("connect_timeout must be above 0 and at most 3600 seconds")
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(sasl) and not all(sasl):
            raise ValueError("set sasl_mechanism, sasl_username and sasl_password together")
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("set tls_cert_file and tls_key_file together")
        for name in ("tls_ca_file", "tls_cert_file", "tls_key_file"):
            path = getattr(self, name)
            if path is not None and not self.tls:
                raise ValueError(f"{name} is set but tls is not: set tls = true")
            if path is not None and not Path(path).is_file():
                raise ValueError(f"{name} {path!r} is not a file")

    def __repr__(self) -> str:
        return f"Connection(brokers={self.brokers!r}, prefix={self.prefix!r})"

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.brokers.split(",")]

    @property
    def protocol(self) -> str:
        transport = "SSL" if self.tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl_mechanism else transport

    def name(self, short: str) -> str:
        """The full name of a topic or a consumer group."""
        return self.prefix + short
