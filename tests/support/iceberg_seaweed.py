"""A real Iceberg REST catalog: SeaweedFS, with its own S3."""

import json
import socket
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.services import find_program, wait_until

BUCKET = "lake"
KEY_ID, SECRET_KEY, REGION = "seaweed-id", "seaweed-secret-key", "us-east-1"
_SERVICES = ("master", "volume", "filer", "s3")


@dataclass
class Seaweed:
    uri: str
    endpoint: str

    @property
    def datastore(self):
        """An entry for the `datastores` map."""
        return {"kind": "iceberg", "uri": self.uri, "properties": {"prefix": BUCKET}}

    @property
    def secret(self):
        """An entry for the `secrets` map."""
        keys = {"access_key_id": KEY_ID, "secret_access_key": SECRET_KEY}
        return {"type": "s3", "scope": f"s3://{BUCKET}", "region": REGION, "endpoint": self.endpoint} | keys

    def writer(self):
        """pyiceberg's client, to make tables with."""
        from pyiceberg.catalog.rest import RestCatalog

        s3 = {"endpoint": self.endpoint, "region": REGION, "access-key-id": KEY_ID, "secret-access-key": SECRET_KEY}
        properties = {f"s3.{key}": value for key, value in s3.items()}
        return RestCatalog("writer", uri=self.uri, prefix=BUCKET, auth={"type": "noop"}, **properties)


def _distinct_ports(names):
    with ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}


def _answers(process, url):
    assert process.poll() is None, "SeaweedFS exited: see weed.log in its temporary folder"
    try:
        urllib.request.urlopen(url, timeout=2).close()
    except OSError as error:
        return isinstance(error, urllib.error.HTTPError)
    return True


@contextmanager
def run_seaweed(folder):
    weed = find_program("weed")
    ports = _distinct_ports(
        [f"{name}.port{kind}" for name in _SERVICES for kind in ("", ".grpc")] + ["s3.port.iceberg"]
    )
    identity = {"name": "tests", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET_KEY}], "actions": ["Admin"]}
    anonymous = {"name": "anonymous", "actions": ["Admin"]}  # for the catalog, which is asked without a signature
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, anonymous]}))
    command = [
        *(weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-s3"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=100"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-s3.config=s3.json"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    seaweed = Seaweed(*(f"http://127.0.0.1:{ports[name]}" for name in ("s3.port.iceberg", "s3.port")))
    with (folder / "weed.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_until(lambda: _answers(process, f"{seaweed.uri}/v1/config"), "SeaweedFS to start")
        addresses = (f"-{n}=127.0.0.1:{ports[f'{n}.port']}.{ports[f'{n}.port.grpc']}" for n in ("master", "filer"))
        create = f"s3tables.bucket -create -name {BUCKET} -account 000000000000\n"
        made = subprocess.run(
            [weed, "shell", *addresses], input=create, cwd=folder, text=True, capture_output=True, timeout=60
        )
        assert "ARN" in made.stdout, made.stdout + made.stderr
        yield seaweed
    finally:
        process.kill()
        process.wait()
        for name in _SERVICES:  # it has no option to keep these in its own folder
            Path(f"/tmp/seaweedfs-{name}-grpc-{ports[f'{name}.port.grpc']}.sock").unlink(missing_ok=True)


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with run_seaweed(tmp_path_factory.mktemp("seaweed")) as running:
        yield running
