"""Three servers write to one bucket while time passes and background maintenance runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pivot.maintenance.service import COMPACTION_PAUSE
from tests.support.lake import ManualClock
from tests.support.server import rows, value
from tests.support.services import wait_until

ROUNDS, INSERTS = 4, 3
TASKS = "SELECT DISTINCT task FROM system.maintenance WHERE task <> 'refresh'"


@pytest.mark.parametrize("maintainers", [1, 2])
def test_no_write_is_lost_and_a_second_maintainer_is_logged(maintainers, bucket, start_server, caplog):
    clock = ManualClock()

    def start(number):
        tasks = dict.fromkeys(("compact", "vacuum"), number < maintainers)
        shared = {"kind": "pivot", "location": f"s3://{bucket.name}/lake", "default": True, "compact_min_files": 3}
        keys = {"datastores": {"lake": shared | tasks}, "secrets": {"s3": bucket.secret()}}
        return start_server(f"server-{number}", clock=clock, **keys)

    def on_each(sql):
        answers = []
        for server in servers:
            with server.connect() as db:
                answers.append(rows(db, sql))
        return answers

    def write(number, round_):
        with servers[number].connect() as db:
            for step in range(INSERTS):
                db.execute("INSERT INTO t VALUES (%s, 0)", [(round_ * 3 + number) * INSERTS + step])
            db.execute("UPDATE t SET hits = hits + 1 WHERE id = -1")

    def let_jobs_run():
        wait_until(lambda: sum(until > clock.now() for until in list(clock.sleepers)) >= jobs, "the jobs to sleep")
        clock.advance(COMPACTION_PAUSE + 1)

    servers = [start(0)]
    with servers[0].connect() as db:
        db.execute("CREATE TABLE t WITH (sort_by = 'id') AS SELECT -1 AS id, 0 AS hits")
    servers += [start(1), start(2)]
    jobs = 3 + 3 * maintainers  # each refreshes; a maintainer also compacts, vacuums and looks for another

    with ThreadPoolExecutor(3) as pool:
        for round_ in range(ROUNDS):
            let_jobs_run()
            list(pool.map(write, range(3), [round_] * 3))

    expected = [(-1, 3 * ROUNDS), *((id_, 0) for id_ in range(3 * ROUNDS * INSERTS))]

    def is_settled():
        let_jobs_run()
        files = on_each("SELECT files FROM system.tables WHERE name = 't'")
        return max(files) < [(3 * INSERTS,)] and on_each("SELECT * FROM t ORDER BY id") == [expected] * 3

    wait_until(is_settled, "every server to see every row, in merged files")
    tasks = on_each(TASKS)
    assert {task for ran in tasks[:maintainers] for (task,) in ran} == {"compaction", "vacuum"}
    assert not any(tasks[maintainers:])
    assert not any(on_each("SELECT detail FROM system.maintenance WHERE outcome = 'failed'"))
    assert any("is also maintained by" in message for message in caplog.messages) == (maintainers > 1)

    for server in servers:
        server.stop()
    with start(3).connect() as db:
        assert rows(db, "SELECT * FROM t ORDER BY id") == expected
        assert value(db, "SELECT count(*) FROM system.table_history WHERE operation ~ 'COMPACT|OPTIMIZE'") > 0
