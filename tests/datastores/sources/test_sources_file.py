import pytest
import yaml

from pivot.config.sources import load_sources
from pivot.datastores.sources.naming import named
from pivot.model.errors import PivotError


def loaded(tmp_path, source=(), **top):
    first = {"name": "shop", "uri": "s3://lake/", "template": "{layer}/{domain}/{table}"} | dict(source)
    path = tmp_path / "sources.yaml"
    path.write_text(yaml.safe_dump({"version": 1, "sources": [first]} | top))
    return load_sources(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"name": "Shop"}, r"sources\[0\].name: a name is"),
        ({"tempalte": "x"}, r'sources\[0\].tempalte: unknown key; did you mean "template"'),
        ({"secret_access_key": "hunter2"}, r"sources\[0\].secret_access_key: unknown key"),
        ({"uri": "ftp://lake"}, r"sources\[0\].uri"),
        ({"template": "{layer}/table"}, r"sources\[0\].template: expected lower-case"),
        ({"template": "{table}/{layer}"}, "ends in"),
        ({"template": "{table}/{table}"}, "comes twice"),
        ({"template": "{a}/{a}/{table}"}, "comes twice"),
        ({"template": "{a}//{table}"}, "expected lower-case"),
        ({"include": ["raw/sales"]}, r"include\[0\]"),
        ({"labels": {"layer": "x"}}, r"sources\[0\].labels.layer: the template"),
    ],
)
def test_a_faulty_source_is_named(tmp_path, source, message):
    with pytest.raises(PivotError, match=rf"sources.yaml:\d+: .*{message}") as raised:
        loaded(tmp_path, source)
    assert "hunter2" not in raised.value.message


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"version": 2}, "version: expected '1'"),
        ({"sources": []}, "at least one source"),
        ({"sources": [{"name": "a", "uri": "/a", "template": "{table}"}] * 2}, r"sources\[1\].name: another source"),
        ({"explorer": {"group_by": ["stage"]}}, r"explorer.group_by\[0\]"),
        ({"explorer": {"values": {"layer": {"raw": {"labels": {"domain": "x"}}}}}}, "values.layer.raw.labels.domain"),
        (
            {"explorer": {"values": {"layer": {"raw": {"titel": "x"}}}}},
            'layer.raw.titel: unknown key; did you mean "title"',
        ),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, top, message):
    with pytest.raises(PivotError, match=message):
        loaded(tmp_path, **top)


@pytest.mark.parametrize(
    ("path", "source", "name", "labels"),
    [
        ("curated/sales/orders", {}, "curated_sales.orders", {"layer": "curated", "domain": "sales"}),
        ("raw/Order Lines-v2", {}, "raw.order_lines_v2", {"layer": "raw", "stage": "landing", "trust": "low"}),
        ("a/b/c/2024", {"database_prefix": "stg_"}, "stg_a_b_c._2024", {"layer": "a", "domain": "b"}),
        ("1st/é/t", {}, "_1st__.t", {"layer": "1st", "domain": "é"}),
        ("orders", {"database_prefix": "stg_", "labels": {"env": "test"}}, "stg_shop.orders", {"env": "test"}),
    ],
)
def test_names_and_labels(tmp_path, path, source, name, labels):
    values = {"layer": {"raw": {"labels": {"stage": "landing"}}}, "stage": {"landing": {"labels": {"trust": "low"}}}}
    file = loaded(tmp_path, source, explorer={"group_by": ["stage"], "values": values})
    table = named(file.sources[0], file.explorer, file.sources[0].uri / path)
    assert (f"{table.schema}.{table.name}", table.labels) == (name, labels)
