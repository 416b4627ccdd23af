"""Credentials that a catalog hands out for one table's files."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class VendedCredentials:
    """S3 takes the keys, and GCS the token alone."""

    access_key_id: str | None = field(default=None, repr=False)
    secret_access_key: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)  # S3's session token, or GCS's OAuth2 token
    expires_at: float | None = None  # seconds since the Unix epoch; without it they are renewed once refused
    region: str | None = None  # by default, that of the secret that covers the object
    endpoint: str | None = None  # likewise
