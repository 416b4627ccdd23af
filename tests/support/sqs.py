"""moto's S3 and SQS on loopback, with a bucket that sends its events to a queue."""

import logging
import uuid
from dataclasses import dataclass

import pytest

KEYS = {"access_key_id": "moto-key-id", "secret_access_key": "moto-secret-key"}
REGION = "us-east-1"


@dataclass
class NotifyingBucket:
    endpoint: str
    s3: object
    sqs: object
    name: str
    queue: str

    def secret(self):
        return {"type": "s3", "scope": f"s3://{self.name}", "region": REGION, "endpoint": self.endpoint, **KEYS}

    def queued(self):
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        attributes = self.sqs.get_queue_attributes(QueueUrl=self.queue, AttributeNames=counts)["Attributes"]
        return sum(int(attributes[name]) for name in counts)


@pytest.fixture(scope="session")
def moto():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def notifying_bucket(moto):
    import boto3

    keys = {f"aws_{name}": value for name, value in KEYS.items()}
    s3, sqs = (boto3.Session().client(service, REGION, endpoint_url=moto, **keys) for service in ("s3", "sqs"))
    name = f"b-{uuid.uuid4().hex[:12]}"
    s3.create_bucket(Bucket=name)
    queue = sqs.create_queue(QueueName=name)["QueueUrl"]
    assert queue.startswith(moto)
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    events = {"QueueConfigurations": [{"QueueArn": arn, "Events": ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]}]}
    s3.put_bucket_notification_configuration(Bucket=name, NotificationConfiguration=events)
    return NotifyingBucket(moto, s3, sqs, name, queue)
