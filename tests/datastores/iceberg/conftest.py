import pytest

from tests.support.iceberg_catalog import IcebergLake


@pytest.fixture
def lake(rest_catalog, tmp_path):
    lake = IcebergLake(rest_catalog.uri, [tmp_path / "warehouse"])
    yield lake
    lake.datastore.close()
