"""The tokens of SASL OAUTHBEARER. Both Kafka clients get theirs here."""

import base64
import http.client
import logging
import threading
import time
import urllib.parse
import urllib.request
from pathlib import Path
from typing import NamedTuple

import msgspec

from rankdrift.errors import RankdriftError, UsageError, missing_extra
from rankdrift.settings.connection import Connection

logger = logging.getLogger(__name__)

_FILE_SECONDS = 60.0  # whoever rotates the file leaves the old token valid for longer
_RETRY_SECONDS = 10.0


class Token(NamedTuple):
    """Its times are Unix times."""

    value: str
    expires_at: float
    renew_at: float


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300.0


_held: dict[tuple[str | None, ...], Token] = {}
_lock = threading.Lock()


def token_for(connection: Connection) -> Token:
    """Raises `RankdriftError` if there is no first token. After that, a failure keeps the last."""
    source = (
        connection.oauth_token_url,
        connection.sasl_username,
        connection.oauth_token_file,
        connection.aws_region,
    )
    with _lock:
        token, now = _held.get(source), time.time()
        if token is None or now >= token.renew_at:
            try:
                value, seconds = _obtain(connection)
                token = Token(value, now + seconds, now + seconds / 2)
            except RankdriftError as error:
                if token is None:
                    raise
                logger.warning("%s; trying again", error)
                again = now + _RETRY_SECONDS
                token = Token(token.value, again + _RETRY_SECONDS, again)
            _held[source] = token
        return token


def _obtain(connection: Connection) -> tuple[str, float]:
    """A token, and the seconds that it lasts."""
    if connection.oauth_token_url:
        return _from_provider(connection, connection.oauth_token_url)
    if connection.aws_region:
        return _from_aws(connection.aws_region)
    try:
        text = Path(connection.oauth_token_file or "").read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read oauth_token_file: {error}") from None
    return text.strip(), _FILE_SECONDS


def _from_provider(connection: Connection, url: str) -> tuple[str, float]:
    """OAuth 2.0's client credentials grant."""
    form = {"grant_type": "client_credentials"}
    form |= {"scope": connection.oauth_scope} if connection.oauth_scope else {}
    request = urllib.request.Request(url, urllib.parse.urlencode(form).encode())
    # RFC 6749 (2.3.1) has both parts form-encoded, so that a `:`, `+` or `%` in them survives.
    parts = connection.sasl_username or "", connection.sasl_password or ""
    login = base64.b64encode(":".join(map(urllib.parse.quote_plus, parts)).encode())
    request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    try:
        with urllib.request.urlopen(request, timeout=connection.connect_timeout) as answer:
            grant = msgspec.json.decode(answer.read(1 << 20), type=_Grant, strict=False)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RankdriftError(
            "cannot get a token: check oauth_token_url, and the client's id and secret in "
            f"sasl_username and sasl_password ({error})"
        ) from None
    return grant.access_token, grant.expires_in


def _from_aws(region: str) -> tuple[str, float]:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise missing_extra("aws_region", "aws") from None
    try:
        value, expires_at_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # the signer lets any of botocore's through
        raise RankdriftError(
            f"cannot sign in to MSK: check the AWS credentials ({error})"
        ) from None
    return value, expires_at_ms / 1000 - time.time()
