"""What only boto3 knows: a bucket's region, and the credentials of the machine's role or the user's profile."""

import os
import threading
from typing import Any

from pivot.model.errors import SqlState
from pivot.storage.access import Keys, check_endpoint
from pivot.storage.errors import StorageError

_USUAL_REGION = "us-east-1"


def endpoint_from_environment() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT")


def region_from_environment() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def discover_region(bucket: str, endpoint: str | None) -> str:
    """S3 names the region even when it refuses the request, so no credentials are needed."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError

    if endpoint:
        check_endpoint(endpoint)
    config = Config(
        signature_version=UNSIGNED,
        connect_timeout=5,
        read_timeout=10,
        retries={"mode": "standard", "total_max_attempts": 3},
        s3={"addressing_style": "path" if endpoint else "auto"},
    )
    try:
        client = boto3.Session().client("s3", _USUAL_REGION, endpoint_url=endpoint, config=config)
        response = client.head_bucket(Bucket=bucket)
    except ClientError as error:
        response = error.response
    except (BotoCoreError, ValueError) as error:
        raise _no_region(bucket, str(error), is_passing=isinstance(error, ConnectionError | HTTPClientError)) from None
    reply = response["ResponseMetadata"]
    region: str | None = reply["HTTPHeaders"].get("x-amz-bucket-region")
    if not region and reply["HTTPStatusCode"] >= 500:
        raise _no_region(bucket, f"the store answered HTTP {reply['HTTPStatusCode']}", is_passing=True)
    if not region and not endpoint:
        raise _no_region(bucket, "there is no such bucket")
    return region or _USUAL_REGION  # many compatible stores have no regions


def _no_region(bucket: str, cause: str, *, is_passing: bool = False) -> StorageError:
    return StorageError(
        f'could not find the region of the bucket "{bucket}": {cause}',
        hint="Check the bucket's name and the endpoint, or set the region.",
        is_passing=is_passing,
    )


class CredentialChain:
    """AWS's usual search: variables, profiles, web identity, container and instance roles. boto3 renews them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._source: Any = None
        self._searched = False

    def keys(self, *, required: bool) -> Keys | None:
        try:
            with self._lock:
                if self._source is None and (required or not self._searched):
                    import boto3

                    self._source, self._searched = boto3.Session().get_credentials(), True
            if self._source is not None:
                return Keys(*self._source.get_frozen_credentials()[:3])
        except Exception as error:  # each provider fails in its own way, and some quote what they read
            raise _no_keys(f"the search failed with {type(error).__name__}") from None
        if required:
            raise _no_keys("none were found in the environment, a profile or a role")
        return None


def _no_keys(cause: str) -> StorageError:
    return StorageError(f"could not get AWS credentials: {cause}", SqlState.INSUFFICIENT_PRIVILEGE)
