"""How one bucket is reached: its address and the credentials that sign requests to it.

obstore and deltalake both fill whatever they are not told from the environment, so every choice is spelled out.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pivot.config.fields import http_url
from pivot.config.secrets import REGION_PATTERN
from pivot.storage.errors import StorageError

if TYPE_CHECKING:
    from obstore.store import GCSStore, S3Store


class Keys(NamedTuple):
    access_key_id: str
    secret_access_key: str
    token: str | None = None

    def __repr__(self) -> str:
        return "Keys(...)"


@dataclass(frozen=True, slots=True)
class S3Access:
    bucket: str
    region: str
    endpoint: str | None  # None is AWS
    keys: Keys | None  # None sends unsigned requests
    described: str = field(compare=False)  # for messages: whose credentials these are

    def __post_init__(self) -> None:
        _check(self.endpoint, self.keys or (), self.described)
        if not re.fullmatch(REGION_PATTERN, self.region):
            raise StorageError(f'the region given for the bucket "{self.bucket}" is not the name of one')

    def open(self, **options: Any) -> S3Store:
        from obstore.store import S3Store

        if keys := self.keys:
            # Keys given as settings would be joined by any session token in the environment.
            options["credential_provider"] = lambda: {**keys._asdict(), "expires_at": None}
        settings: Any = self._settings() | {"aws_disable_bulk_delete": "true"}  # not every store has it
        return S3Store(self.bucket, config=settings, **options)

    def delta_options(self) -> dict[str, str]:
        options = self._settings()
        if self.keys:
            options |= {f"aws_{name}": value for name, value in self.keys._asdict().items() if value}
            if os.environ.get("AWS_SESSION_TOKEN"):  # it belongs to other keys, and can only be overridden
                options.setdefault("aws_token", "")
        return options

    def _settings(self) -> dict[str, str]:
        # A dot in a bucket's name would not match AWS's wildcard certificate.
        virtual_host = self.endpoint is None and "." not in self.bucket
        domain = "amazonaws.com.cn" if self.region.startswith("cn-") else "amazonaws.com"
        endpoint = self.endpoint or f"https://{self.bucket + '.' if virtual_host else ''}s3.{self.region}.{domain}"
        return {
            "aws_region": self.region,
            "aws_endpoint": endpoint,
            "aws_endpoint_url_s3": endpoint,
            "aws_virtual_hosted_style_request": str(virtual_host).lower(),
            "aws_skip_signature": str(self.keys is None).lower(),
            "aws_conditional_put": "etag",
        }


@dataclass(frozen=True, slots=True)
class KeyFile:
    """A Google JSON key file."""

    path: Path
    is_service_account: bool
    endpoint: str | None
    contents: str = field(repr=False)  # so that a rotated file compares unequal

    @staticmethod
    def read(path: Path) -> KeyFile:
        try:
            contents = path.read_text()
            key = json.loads(contents)
        except OSError as error:
            raise StorageError(f"could not read the Google key file {path}: {error.strerror}") from None
        except (ValueError, RecursionError):
            raise StorageError(f"the Google key file {path} is not plain UTF-8 JSON") from None
        if not isinstance(key, dict) or not ("private_key" in key or key.get("type") == "authorized_user"):
            raise StorageError(f"the Google key file {path} holds neither a service account nor an authorized user")
        return KeyFile(path, "private_key" in key, key.get("gcs_base_url"), contents)


@dataclass(frozen=True, slots=True)
class GcsAccess:
    """With neither a key file nor a token, the instance's metadata server gives the identity."""

    bucket: str
    endpoint: str | None  # None is Google
    key_file: KeyFile | None
    token: str | None = field(repr=False)
    described: str = field(compare=False)

    def __post_init__(self) -> None:
        _check(self.endpoint, [self.token], self.described)

    def open(self, **options: Any) -> GCSStore:
        from obstore.store import GCSStore

        if token := self.token:
            options["credential_provider"] = lambda: {"token": token, "expires_at": None}
        settings: Any = self.delta_options()
        return GCSStore(self.bucket, config=settings, **options)

    def delta_options(self) -> dict[str, str]:
        options = {"google_base_url": self.endpoint or "https://storage.googleapis.com"}
        if self.key_file:
            kind = "google_service_account" if self.key_file.is_service_account else "google_application_credentials"
            options[kind] = str(self.key_file.path)
        return options


Access = S3Access | GcsAccess


def check_endpoint(endpoint: str) -> None:
    try:
        http_url(endpoint)
    except ValueError as error:
        raise StorageError(
            f"the store's endpoint is not valid: {error}",
            hint="Check AWS_ENDPOINT_URL or STORAGE_EMULATOR_HOST, or whatever else names it.",
        ) from None


def _check(endpoint: str | None, header_values: Iterable[str | None], described: str) -> None:
    """The environment and catalogs supply these too, and obstore panics on what HTTP cannot carry."""
    if endpoint:
        check_endpoint(endpoint)
    if not all(value.isprintable() for value in header_values if value):
        raise StorageError(f"there is a line break or a control character in {described}")
