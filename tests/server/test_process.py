"""`pivot server` as a process: starting, refusing to start, and stopping."""

import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.server import rows, value
from tests.support.services import wait_until

PIVOT = [sys.executable, "-m", "pivot", "server"]


def refusal(*arguments, **options):
    done = subprocess.run([*PIVOT, *arguments], capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 1 and done.stderr.startswith("pivot: ") and "Traceback" not in done.stderr
    return done.stderr


def test_with_no_configuration_it_serves_a_folder_and_prints_a_command_that_works(tmp_path):
    with subprocess.Popen([*PIVOT, "--bind", "127.0.0.1:0"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            command = next(line for line in server.stdout if "psql" in line).partition(": ")[2].split()
            sql = "CREATE TABLE t (x int); SELECT current_database(), data_path FROM system.datastores"
            printed = subprocess.run([*command, "-XAtqc", sql], capture_output=True, text=True).stdout
            assert printed == f"local|{tmp_path / 'pivot-data'}\n"
            assert str(server.pid) in refusal("--bind", "127.0.0.1:0", cwd=tmp_path)
        finally:
            server.terminate()
    assert server.returncode == 0


def test_a_taken_port_says_how_to_choose_another(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--bind" in refusal("--bind", f"127.0.0.1:{taken.getsockname()[1]}", cwd=tmp_path)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_loses_no_acknowledged_row(start_process, how):
    server, acknowledged, lock = start_process(), [], threading.Lock()
    idle, busy = server.connect(), server.connect()
    idle.execute("CREATE TABLE t (x int)")
    idle.execute("BEGIN; INSERT INTO t VALUES (-1)")

    def insert(first):
        with pytest.raises(psycopg.OperationalError), server.connect() as connection:
            for number in range(first, first + 10**6):
                connection.execute("INSERT INTO t VALUES (%s)", [number])
                with lock:
                    acknowledged.append(number)

    with ThreadPoolExecutor(5) as pool:
        slow = pool.submit(busy.execute, "SELECT max(md5(n::text)) FROM generate_series(1, 10000000000) n")
        writers = [pool.submit(insert, n * 10**6) for n in range(4)]
        wait_until(lambda: len(acknowledged) > 40, "inserts")
        server.process.send_signal(how)
        assert server.process.wait(30) == (-how if how == signal.SIGKILL else 0)
        assert isinstance(slow.exception(), psycopg.OperationalError)
        for writer in writers:
            writer.result()
    assert "Traceback" not in server.log_path.read_text()

    server.kill_and_restart()
    with server.connect() as db:
        stored = [number for (number,) in rows(db, "TABLE t")]
    assert len(stored) == len(set(stored)) and set(acknowledged) <= set(stored) and -1 not in stored
    if how != signal.SIGKILL:
        assert len(stored) == len(acknowledged)
    idle.close()
    busy.close()


def test_work_larger_than_memory_spills(start_process, tmp_path):
    server = start_process(memory="150m", workers=2, spill_directory=str(tmp_path / "spill"))
    with server.connect() as db:
        source = "SELECT n, md5(n::text) || md5((-n)::text) AS key FROM generate_series(1, 3000000) n"
        db.execute(f"CREATE TABLE t WITH (sort_by = 'key') AS {source}")
        assert db.execute("UPDATE t SET n = -n WHERE n % 3 > 0").rowcount == 2_000_000
        assert value(db, "SELECT count(DISTINCT key) FROM t WHERE n < 0") == 2_000_000
    server.kill_and_restart()
    assert len(list((tmp_path / "spill").iterdir())) == 1
