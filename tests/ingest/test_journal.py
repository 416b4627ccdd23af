from concurrent.futures import ThreadPoolExecutor

import pytest

from pivot.ingest.journal import WHOLE_EVERY, Journal
from pivot.model.errors import PivotError
from pivot.storage import Location, Storage


def increment(maps):
    return {"m": {"n": maps["m"].get("n", 0) + 1}}


@pytest.fixture
def journal(tmp_path):
    return lambda: Journal(Storage(), Location.parse(str(tmp_path)), ("m",))


def test_racing_writers_lose_no_change(bucket):
    def write(writer):
        own = Journal(bucket.storage(), bucket.location / "j", ("m",))
        for n in range(12):
            own.change(lambda _, key=f"{writer}.{n}": {"m": {key: 1}})

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(3)))
    assert len(Journal(bucket.storage(), bucket.location / "j", ("m",)).read()["m"]) == 36
    assert len(bucket.keys()) <= WHOLE_EVERY


def test_a_slow_writer_that_fills_a_deleted_number_decides_again(journal):
    slow, quick, asked = journal(), journal(), []

    def decide(maps):
        asked.append(maps["m"].get("n"))
        for _ in range(WHOLE_EVERY + 3 if len(asked) == 1 else 0):
            quick.change(increment)
        return increment(maps)

    slow.change(decide)
    assert asked == [None, WHOLE_EVERY + 3]
    assert journal().read() == quick.read() == {"m": {"n": WHOLE_EVERY + 4}}


@pytest.mark.parametrize(("entry", "message"), [('{"format": 2}', "Upgrade|format 2"), ("{", "is damaged")])
def test_an_entry_that_cannot_be_read_is_never_taken_for_empty(journal, tmp_path, entry, message):
    (tmp_path / f"{0:020}.json").write_text(entry)
    with pytest.raises(PivotError, match=message):
        journal().change(increment)
