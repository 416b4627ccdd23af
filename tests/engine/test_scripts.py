"""Each paragraph of scripts/*.sql, a statement to a line, gives the same tags, rows and errors as in PostgreSQL."""

from pathlib import Path

import pytest

from tests.support.compare import outcome

SCRIPTS = {
    f"{path.stem}: {title.removeprefix('-- ')}": lines
    for path in sorted((Path(__file__).parent / "scripts").glob("*.sql"))
    for title, *lines in (paragraph.splitlines() for paragraph in path.read_text().split("\n\n"))
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_script_behaves_as_in_postgres(name, db, oracle, schema):
    for line in SCRIPTS[name]:
        sql = line.replace("$other", f"{schema}_other")
        assert outcome(db, sql) == outcome(oracle, sql), sql
