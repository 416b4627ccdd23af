import pytest

from pivot.cli.demo import SUGGESTIONS, demo
from pivot.model.errors import PivotError
from tests.support.server import rows, value


def test_the_demo_is_consistent_repeatable_and_suggests_what_works(tmp_path, start_server, capsys):
    contents = []
    for name in ("one", "another"):
        demo(str(tmp_path / name / "data"))
        server = start_server(name)
        with server.connect() as db:
            contents.append([sorted(rows(db, f"TABLE {table}")) for table in ("customers", "monthly_revenue")])
    assert contents[0] == contents[1] and len(contents[0][1]) == 12 * 3

    printed = capsys.readouterr().out
    assert f"pivot open {tmp_path}/one/data\n" in printed and "pivot server" not in printed
    with server.connect() as db:
        assert all(sql in printed and rows(db, sql) for sql in SUGGESTIONS)
        assert rows(db, SUGGESTIONS[1]) != rows(db, "SELECT status, count(*) FROM orders GROUP BY status")
        joined = "orders o JOIN customers c ON c.id = customer_id JOIN order_items ON order_id = o.id"
        assert value(db, f"SELECT count(DISTINCT o.id) FROM {joined} WHERE c.region = o.region") == 40_000


@pytest.mark.parametrize("target", [".", "notes.txt", "s3://bucket/demo"])
def test_it_overwrites_nothing(tmp_path, monkeypatch, target):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(PivotError, match=r"is not empty|is a file|local folder"):
        demo(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
