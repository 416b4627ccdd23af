import boto3
import pytest

from pivot.config import S3Secret
from pivot.storage import Location, Storage, StorageError
from tests.support.faults import Fault, FaultProxy
from tests.support.iceberg_seaweed import KEY_ID, REGION, SECRET_KEY
from tests.support.loopback import serve
from tests.support.minio import QUICK


def overwrite_at_first_delete(service, storage, location):
    answer = service.answer

    def after_an_overwrite(request):
        if request.command == "DELETE":
            service.answer = answer
            storage.put(location, b"new")
        answer(request)

    service.answer = after_an_overwrite


def stored(storage, location):
    storage.put(location, b"old")
    return storage.head(location)


def test_gcs_keeps_what_arrives_just_before_the_delete(gcs):
    storage, location = gcs.storage(), gcs.location / "a"
    seen = stored(storage, location)
    overwrite_at_first_delete(gcs, storage, location)
    storage.delete_if_unchanged(seen)
    assert storage.read(location) == b"new"
    storage.delete_if_unchanged(storage.head(location))
    assert not storage.exists(location)


def test_an_s3_that_honours_the_condition_keeps_what_arrives_just_before_the_delete(seaweed):
    keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET_KEY}
    boto3.Session().client("s3", REGION, endpoint_url=seaweed.endpoint, **keys).create_bucket(Bucket="plain")
    with serve(proxy := FaultProxy(seaweed.endpoint)) as endpoint:
        secret = S3Secret(**seaweed.secret | {"endpoint": endpoint, "scope": "s3://plain"})
        storage, location = Storage({"s3": secret}, patience=QUICK), Location("s3", "plain", "a")
        seen = stored(storage, location)
        overwrite_at_first_delete(proxy, storage, location)
        storage.delete_if_unchanged(seen)
        assert storage.read(location) == b"new"
        storage.delete_if_unchanged(storage.head(location))
        assert not storage.exists(location)


def test_a_store_that_ignores_the_condition_is_looked_at_before_every_try(bucket, faults):
    storage, location = bucket.storage(endpoint=faults.endpoint), bucket.location / "a"
    seen = stored(storage, location)
    faults.inject(Fault.REJECT, "DELETE")
    overwrite_at_first_delete(faults, storage, location)
    storage.delete_if_unchanged(seen)
    assert storage.read(location) == b"new"


@pytest.mark.parametrize("fault", [Fault.NOT_IMPLEMENTED, Fault.CONFLICT, Fault.DROP_REPLY])
def test_it_is_deleted_despite_a_fault(bucket, faults, fault):
    storage = bucket.storage(endpoint=faults.endpoint)
    seen = stored(storage, bucket.location / "a")
    rule = faults.inject(fault, "DELETE")
    storage.delete_if_unchanged(seen)
    assert (rule.hits, bucket.keys()) == (1, [])


def test_a_refusal_is_an_error(bucket):
    seen = stored(bucket.storage(), bucket.location / "a")
    with pytest.raises(StorageError, match="could not delete"):
        bucket.storage(**bucket.identity(actions=["s3:GetObject"])).delete_if_unchanged(seen)
