"""One spelling for each local path and bucket object, so that equal places compare equal."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from pivot.model.errors import PivotError, SqlState

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://|(file):(?=/)", re.IGNORECASE)
_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,254}")
_NOT_IN_KEYS = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_LONGEST = 4096  # Linux's limit on a path, and well over S3's and GCS's on a key
_BUCKET_SCHEMES = {"s3": "s3", "s3a": "s3", "gs": "gs"}


def _invalid(cause: str, hint: str | None = None) -> PivotError:
    # The text is left out: a URI that does not parse may hold a password.
    return PivotError(SqlState.INVALID_PARAMETER_VALUE, f"invalid location: {cause}", hint=hint)


@dataclass(frozen=True, slots=True, order=True)
class Location:
    """A file or a folder. `str()` gives `/a/b` or `s3://bucket/a/b`, with no escapes and no trailing slash."""

    scheme: str  # file, s3 or gs
    bucket: str  # empty for a local path
    key: str  # segments joined by single slashes, with none at either end

    @staticmethod
    def parse(text: str, *, literal: bool = False) -> Location:
        """Touches no storage. `%20` is a space only in a `file:` URI, and not even there if `literal`."""
        if not text:
            raise _invalid("it is empty")
        found = _SCHEME.match(text)
        if not found:
            return _local(text)
        scheme, rest = (found[1] or found[2]).lower(), text[found.end() :]
        host, _, path = rest.partition("/")
        if scheme == "file":
            if host not in ("", "localhost"):
                raise _invalid("a file URI cannot name a host", "Write three slashes, as in file:///var/lib/pivot.")
            return _local("/" + (path if literal else unquote(path)))
        if scheme not in _BUCKET_SCHEMES:
            raise _invalid(
                f'the scheme "{scheme}" is not supported', "Use a local path, file://, s3://, s3a:// or gs://."
            )
        if not _BUCKET.fullmatch(host):
            raise _invalid(f"{scheme}:// must be followed by a bucket's name: letters, digits, dots and dashes")
        return Location(_BUCKET_SCHEMES[scheme], host, "") / path

    def __str__(self) -> str:
        if self.is_local:
            return "/" + self.key
        return f"{self.scheme}://{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, relative: str) -> Location:
        """A place inside this one. `..` is refused, so the result never lies outside."""
        if len(self.key) + len(relative) > _LONGEST:
            raise _invalid(f"it is longer than {_LONGEST} characters")
        segments = [segment for segment in relative.split("/") if segment]
        if "." in segments or ".." in segments:
            raise _invalid(f'"{relative}" has a "." or ".." segment')
        if "\0" in relative or (not self.is_local and _NOT_IN_KEYS.search(relative)):
            raise _invalid("it holds a control character, or bytes that are not UTF-8")
        return Location(self.scheme, self.bucket, "/".join([self.key, *segments] if self.key else segments))

    @property
    def is_local(self) -> bool:
        return self.scheme == "file"

    @property
    def path(self) -> Path:
        assert self.is_local, "only a local location has a path"
        return Path("/" + self.key)

    @property
    def uri(self) -> str:
        """Percent-encoded, for libraries that take a URL."""
        return f"{self.scheme}://{self.bucket}/{quote(self.key, errors='surrogateescape')}"

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.scheme, self.bucket, self.key.rpartition("/")[0])

    def contains(self, other: Location) -> bool:
        """Whether `other` is this place or lies under it, by whole segments."""
        if (self.scheme, self.bucket) != (other.scheme, other.bucket):
            return False
        return not self.key or other.key == self.key or other.key.startswith(self.key + "/")

    def relative_to(self, folder: Location) -> str:
        if not folder.contains(self):
            raise ValueError(f"{self} is not under {folder}")
        return self.key[len(folder.key) :].lstrip("/")

    def resolved(self) -> Location:
        """With symbolic links followed."""
        return _local(os.path.realpath(self.path)) if self.is_local else self


def _local(path: str) -> Location:
    return Location("file", "", "") / os.path.abspath(path)
