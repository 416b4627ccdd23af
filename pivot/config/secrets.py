"""The `secrets` map. Any value but `type` can read the environment with `${NAME}`."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, SecretStr, ValidatorFunctionWrapHandler, field_validator, model_validator

from pivot.config.fields import AnyLocation, FromEnvironment, Hidden, HttpUrl, ReadableFile, Section
from pivot.model.location import Location

REGION_PATTERN = r"^[A-Za-z0-9_-]{1,63}$"


class _BucketSecret(Section):
    scheme: ClassVar[str]

    scope: Annotated[AnyLocation, FromEnvironment] | None = None  # None covers every location of the scheme

    @field_validator("scope", mode="wrap")
    @classmethod
    def _in_own_scheme(cls, value: Any, parse: ValidatorFunctionWrapHandler) -> Location | None:
        scope: Location | None = None if value == f"{cls.scheme}://" else parse(value)
        if scope and scope.scheme != cls.scheme:
            raise ValueError(f"the scope of this type of secret must start with {cls.scheme}://")
        if scope and "*" in scope.key:
            raise ValueError("a scope is a prefix, and takes no wildcard")
        return scope

    def covers(self, location: Location) -> bool:
        return self.scope.contains(location) if self.scope else location.scheme == self.scheme


class S3Secret(_BucketSecret):
    scheme = "s3"

    type: Literal["s3"] = "s3"
    access_key_id: Hidden | None = None
    secret_access_key: Hidden | None = None
    session_token: Hidden | None = None
    credential_chain: Annotated[bool, FromEnvironment] = False
    region: Annotated[str, Field(pattern=REGION_PATTERN), FromEnvironment] | None = None
    endpoint: Annotated[HttpUrl, FromEnvironment] | None = None

    @model_validator(mode="after")
    def _keys_or_chain(self) -> Self:
        if self.credential_chain:
            if self.access_key_id or self.secret_access_key or self.session_token:
                raise ValueError("credential_chain: true takes the place of keys, so set only one or the other")
        elif missing := [key for key in ("access_key_id", "secret_access_key") if not getattr(self, key)]:
            raise ValueError(f"{' and '.join(missing)} must be set, unless credential_chain is true")
        return self


class GcsSecret(_BucketSecret):
    scheme = "gs"

    type: Literal["gcs"] = "gcs"
    credentials_file: Annotated[ReadableFile, FromEnvironment]


class IcebergSecret(Section):
    type: Literal["iceberg"] = "iceberg"
    token: Hidden | None = None
    credential: Hidden | None = None
    oauth2_server_uri: Annotated[HttpUrl, FromEnvironment] | None = None
    oauth2_scope: Annotated[str, FromEnvironment] | None = None

    @field_validator("credential")
    @classmethod
    def _id_and_secret(cls, credential: SecretStr | None) -> SecretStr | None:
        if credential and ":" not in credential.get_secret_value():
            raise ValueError("expected client_id:client_secret")
        return credential

    @model_validator(mode="after")
    def _token_or_credential(self) -> Self:
        if (self.token is None) == (self.credential is None):
            raise ValueError("set exactly one of token and credential")
        return self


Secret = Annotated[S3Secret | GcsSecret | IcebergSecret, Field(discriminator="type")]
