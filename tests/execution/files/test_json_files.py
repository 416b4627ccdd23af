import gzip
from functools import partial

import pytest

from pivot.model.errors import PivotError

LINES = '{"id": 1, "name": "Zoë"}\n{"id": 2, "name": null}\n'


@pytest.fixture
def read(read_saved):
    return partial(read_saved, "json")


SAVED = {
    "lines": LINES,
    "array": '[\n {"id": 1,\n  "name": "Zoë"},\n {"id": 2}\n]',
    "bom and crlf": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "utf-16": LINES.encode("utf-16"),
    "windows-1252": LINES.encode("cp1252"),
    "gzip": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    result = read(content)
    assert (result.types, result.rows) == ({"id": "bigint", "name": "text"}, [("1", "Zoë"), ("2", None)])


@pytest.mark.parametrize(
    "text", ["01-02-2024", "01/02/2024", "1-2-3", "01-02-2024 10:00:00", "007", "10:30", "infinity"]
)
def test_a_string_stays_a_string(read, text):
    result = read(f'{{"v": "{text}", "nested": ["{text}"]}}')
    assert (result.types, result.column("v")) == ({"v": "text", "nested": "text[]"}, [text])


def test_keys_that_differ_only_in_case_and_values_that_are_no_objects(read):
    assert read('{"a": 1, "A": 2}').rows == [("1", "2")]
    assert read("[1, 2]").rows == [("1",), ("2",)]


def test_columns_can_be_given_types(read):
    result = read('{"d": "2024-01-02", "t": "2024-01-02T10:00:00+02:00"}', columns={"d": "date", "t": "timestamptz"})
    assert result.types == {"d": "date", "t": "timestamp with time zone"}
    assert result.rows == [("2024-01-02", "2024-01-02 08:00:00+00")]


def test_the_last_record_counts_as_much_as_the_first(read):
    assert read('{"a": 1}\n' * 30_000 + '{"a": 1.5, "b": true}\n').rows[-1] == ("1.5", "t")


def test_a_number_too_long_for_a_double_is_reported(read):
    content = '{"n": 123456789012345678901234567890}'
    assert "rounds numbers" in read(content).notices[0]
    assert read(content, columns={"n": "numeric(38,0)"}).rows == [("123456789012345678901234567890",)]


def test_a_syntax_error_is_named_by_its_line_in_the_file(read):
    with pytest.raises(PivotError, match=r"line 5 .*invalid JSON"):
        read(LINES + '\n\n{"id": oops}\n')


def test_filename_names_the_original_of_a_converted_file(read, tmp_path):
    assert set(read(LINES.encode("utf-16"), filename=True).column("filename")) == {str(tmp_path / "data.json")}
