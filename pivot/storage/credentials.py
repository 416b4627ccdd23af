"""Chooses the credentials for each object, and keeps them out of messages."""

import os
import re
import threading
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from pivot.config import GcsSecret, IcebergSecret, S3Secret, Secret
from pivot.model.location import Location
from pivot.storage import aws
from pivot.storage.access import Access, GcsAccess, KeyFile, Keys, S3Access
from pivot.storage.vending import VendedCredentials

_VENDED = "the credentials that the catalog vended"
_HIDDEN = "[hidden]"
_SHORTEST_SECRET = 6  # hiding a shorter one would garble ordinary words, and give it away by doing so
# A store that refuses a request may echo parts of it, and so may a token endpoint.
_ECHOED = re.compile(
    r"<(AWSAccessKeyId|Token-0|CanonicalRequest\w*|StringToSign\w*|SignatureProvided)>.*?</\1>"
    r"|(?<=Bearer )[\w.~+/=-]{16,}",
    re.DOTALL,
)


class Credentials:
    """`ambient` lets an S3 location that no secret covers use the process's own AWS identity."""

    def __init__(self, secrets: Mapping[str, Secret], ambient: bool) -> None:
        scoped = [(name, secret) for name, secret in secrets.items() if not isinstance(secret, IcebergSecret)]
        self._longest_first = sorted(scoped, key=lambda named: -len(str(named[1].scope or "")))
        self._ambient = ambient
        self._chain = aws.CredentialChain()
        self._regions: dict[tuple[str, str | None], str] = {}
        self._lock = threading.Lock()
        self._configured = {text for secret in secrets.values() for text in _texts_of(secret)}
        self._temporary: deque[str] = deque(maxlen=300)

    def access(self, location: Location, vended: VendedCredentials | None = None) -> Access:
        name, secret = self._covering(location)
        if location.scheme == "s3":
            assert not isinstance(secret, GcsSecret)
            return self._s3(location.bucket, name, secret, vended)
        assert not isinstance(secret, S3Secret)
        return self._gcs(location.bucket, name, secret, vended)

    def endpoint(self, location: Location) -> str | None:
        """What tells apart two stores' buckets of one name, found with no request."""
        _, secret = self._covering(location)
        return self._own_endpoint(secret) if location.scheme == "s3" and not isinstance(secret, GcsSecret) else None

    def scopes_inside(self, folder: Location) -> list[Location]:
        """Widest first."""
        scopes = [secret.scope for _, secret in reversed(self._longest_first)]
        return [scope for scope in scopes if scope and scope != folder and folder.contains(scope)]

    def redact(self, text: str) -> str:
        with self._lock:
            known = sorted({*self._configured, *self._temporary}, key=len, reverse=True)
        for secret in known:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, _HIDDEN)
        return _ECHOED.sub(_HIDDEN, text)

    def _covering(self, location: Location) -> tuple[str, S3Secret | GcsSecret | None]:
        return next((named for named in self._longest_first if named[1].covers(location)), ("", None))

    def _s3(self, bucket: str, name: str, secret: S3Secret | None, vended: VendedCredentials | None) -> S3Access:
        endpoint = (vended and vended.endpoint) or (secret and secret.endpoint) or aws.endpoint_from_environment()
        endpoint = endpoint.rstrip("/") if endpoint else None
        region = (vended and vended.region) or (secret and secret.region) or self._region(bucket, endpoint)
        keys: Keys | None
        if vended and vended.access_key_id and vended.secret_access_key:
            keys, described = Keys(vended.access_key_id, vended.secret_access_key, vended.token), _VENDED
        elif vended and vended.endpoint and endpoint != self._own_endpoint(secret):
            keys, described = None, "no credentials, because the catalog named an endpoint but no keys"
        elif secret:
            keys = self._chain.keys(required=True) if secret.credential_chain else Keys(*_texts_of(secret))
            described = f'the secret "{name}"'
        elif self._ambient and (keys := self._chain.keys(required=False)):
            described = "the AWS credentials of the environment"
        else:
            keys, described = None, "no credentials, because no secret covers the location"
        self._remember(*keys or ())
        return S3Access(bucket, region, endpoint, keys, described)

    @staticmethod
    def _own_endpoint(secret: S3Secret | None) -> str:
        return ((secret and secret.endpoint) or aws.endpoint_from_environment() or "").rstrip("/")

    def _region(self, bucket: str, endpoint: str | None) -> str:
        # On AWS itself the variables name the user's region, which need not be the bucket's.
        if endpoint and self._ambient and (region := aws.region_from_environment()):
            return region
        if (bucket, endpoint) not in self._regions:
            self._regions[bucket, endpoint] = aws.discover_region(bucket, endpoint)
        return self._regions[bucket, endpoint]

    def _gcs(self, bucket: str, name: str, secret: GcsSecret | None, vended: VendedCredentials | None) -> GcsAccess:
        path = secret.credentials_file if secret else _default_key_file()
        key_file = KeyFile.read(path) if path else None
        endpoint = (key_file and key_file.endpoint) or _emulator()
        if vended and vended.token:
            self._remember(vended.token)
            return GcsAccess(bucket, vended.endpoint or endpoint, None, vended.token, _VENDED)
        default = f"the default credentials in {path}" if path else "the identity of this Google Cloud instance"
        return GcsAccess(bucket, endpoint, key_file, None, f'the secret "{name}"' if secret else default)

    def _remember(self, *secrets: str | None) -> None:
        with self._lock:
            self._temporary.extend(text for text in secrets if text and text not in self._temporary)


def _texts_of(secret: Secret) -> list[str]:
    if isinstance(secret, GcsSecret):
        return []
    if isinstance(secret, IcebergSecret):
        return [value.get_secret_value().split(":", 1)[-1] for value in (secret.token, secret.credential) if value]
    keys = (secret.access_key_id, secret.secret_access_key, secret.session_token)
    return [value.get_secret_value() for value in keys if value]


def _default_key_file() -> Path | None:
    """Application Default Credentials, short of the instance's identity."""
    if named := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return Path(named)
    gcloud = os.environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud")
    login = Path(gcloud, "application_default_credentials.json")
    return login if os.path.exists(login) else None


def _emulator() -> str | None:
    host = os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/")
    return (host if "://" in host else f"http://{host}") if host else None
