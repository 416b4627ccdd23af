"""Connections: how they start, what limits them, and how they end."""

import random
import struct
import threading

import psycopg
import pytest

from pivot.config import load_config
from pivot.model.errors import PivotError
from pivot.wire import WireServer
from tests.support.server import fails_with, value, write_config
from tests.support.services import wait_until
from tests.wire import client as wire
from tests.wire.client import Client, codes, query, startup
from tests.wire.test_frontend import STREAM

SLOW = "select count(*) from generate_series(1, 100000000000) g where (g * 3) % 7 = g % 5 + 7"


def pid_of(client):
    return int.from_bytes(dict(client.greeting)["K"][:4])


def state_of(db, pid):
    return db.execute("select state from pg_stat_activity where pid = %s", [pid]).fetchone()


def test_the_greeting(db):
    assert db.info.server_version // 10000 == 15
    for name, expected in {"integer_datetimes": "on", "client_encoding": "UTF8", "DateStyle": "ISO, MDY"}.items():
        assert db.info.parameter_status(name) == expected


def test_settings_in_options(server):
    with server.connect(options=r"-c application_name=a\ b\\ --lock-timeout=2s -cmy.key=x=y") as connection:
        shown = [value(connection, f"show {name}") for name in ("application_name", "lock_timeout", "my.key")]
    assert shown == ["a b\\", "2s", "x=y"]


def test_encryption_is_declined_and_a_newer_protocol_negotiated(server):
    with Client(server.port) as client:
        assert [client.send(request).file.read(1) for request in (wire.GSS_REQUEST, wire.SSL_REQUEST)] == [b"N", b"N"]
        answers = client.send(startup(3 << 16 | 2, user="pivot", **{"_pq_.new": "1"})).until()
    assert answers[0] == ("v", struct.pack("!ii", 3 << 16, 1) + b"_pq_.new\0")
    assert answers[-1] == ("Z", b"I")


@pytest.mark.parametrize(
    ("opening", "sqlstate"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (struct.pack("!i", 10_001), "08P01"),
        (startup(2 << 16, user="pivot"), "0A000"),
        (startup(database="pivot"), "28000"),
        (startup(user="pivot", database="other"), "3D000"),
        (startup(user="pivot", replication="database"), "0A000"),
        (startup(user="pivot", options="-x"), "42601"),
        (startup(user="nobody") + query("select 1"), "08P01"),
        (startup(user="nobody") + b"p" + struct.pack("!i", 10_001), "08P01"),
        (startup(user="pivot") + b"Q" + struct.pack("!i", 1 << 30), "08P01"),
        (startup(user="pivot") + wire.message("?"), "08P01"),
    ],
)
def test_a_refused_client_is_told_why_and_harms_no_other(db, server, opening, sqlstate):
    with Client(server.port) as client:
        assert client.send(opening).until(None)[-1] == ("E", sqlstate)
    assert value(db, "select 1") == 1


def test_mutated_conversations_get_only_clean_errors(server):
    chance, states = random.Random(0), set()
    messages = STREAM[int.from_bytes(STREAM[:4]) :]
    for _ in range(60):
        data = bytearray(messages)
        data[chance.randrange(len(data))] = chance.randrange(256)
        with Client(server.port) as client:
            client.log_in().send(data).socket.shutdown(1)
            states |= {body for code, body in client.until(None) if code == "E"}
    assert "08P01" in states
    assert "XX000" not in states


def test_cancel_needs_the_key_and_leaves_the_connection_usable(server, db):
    with Client(server.port) as client:
        key = dict(client.log_in().greeting)["K"]
        client.send(query(SLOW))
        for sent, state in ((key[:-1] + bytes([key[-1] ^ 1]), "active"), (key, "idle")):
            wait_until(lambda: state_of(db, pid_of(client)) == ("active",), "the statement to run")
            with Client(server.port) as other:
                assert other.send(struct.pack("!ii", 16, 80877102), sent).read() is None
            wait_until(lambda: state_of(db, pid_of(client)) == (state,), state)  # noqa: B023
        assert client.until()[-2:] == [("E", "57014"), ("Z", b"I")]
        assert codes(client.send(query("select 1")).until()) == "TDCZ"


def test_a_statement_stops_when_its_client_leaves(server, db):
    with Client(server.port) as client:
        pid = pid_of(client.log_in().send(query(SLOW)))
        wait_until(lambda: state_of(db, pid) == ("active",), "the statement to run")
    wait_until(lambda: state_of(db, pid) is None, "the session to end")


@pytest.mark.parametrize("doing", ["select 1", SLOW, "create temp table t (a int); copy t from stdin"])
def test_terminate_says_why(server, db, doing):
    with Client(server.port) as client:
        pid = pid_of(client.log_in().send(query(doing)))
        wait_until(lambda: value(db, "select query <> '' from pg_stat_activity where pid = %s", [pid]), "a query")
        assert value(db, "select pg_terminate_backend(%s)", [pid])
        assert [answer for answer in client.until(None) if answer[0] == "E"] == [("E", "57P01")]


def test_a_result_streams_and_a_client_that_stops_reading_does_not_hold_up_shutdown(start_server):
    server = start_server()
    with Client(server.port) as stuck, Client(server.port) as idle, Client(server.port) as silent:
        idle.log_in()
        stuck.log_in().send(query("select g, repeat('x', 100) from generate_series(1, 100000000000) g"))
        assert codes(stuck.until("D")) == "TD"
        server.stop()
        assert idle.until(None) == silent.until(None) == [("E", "57P01")]


def test_max_connections(start_server):
    server = start_server(server={"max_connections": 2})
    with server.connect(), Client(server.port) as second:
        second.log_in()
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            server.connect()
        second.send(wire.message("X")).until(None)
        server.connect().close()


def test_silent_sockets_cannot_keep_others_out(start_server):
    server = start_server(server={"max_connections": 2})
    silent = [Client(server.port) for _ in range(33)]
    for client in silent:
        client.send(wire.SSL_REQUEST).file.read(1)
    with server.connect() as connection:
        assert value(connection, "select 1") == 1
    heard = []
    for client in silent:
        with client:
            client.socket.shutdown(1)
            heard += client.until(None)
    assert heard.count(("E", "53300")) >= 1


def test_login_has_a_deadline(server):
    impatient = WireServer(server.engine, server.config, login_seconds=0.05)
    impatient.start()
    try:
        with Client(impatient.address[1]) as client:
            assert client.send(b"\0").until(None) == [("E", "57014")]
    finally:
        impatient.stop()


def test_a_taken_port_is_explained(server, tmp_path):
    config = load_config(write_config(tmp_path, server={"bind": f"127.0.0.1:{server.port}"}))
    with pytest.raises(PivotError, match=rf"127.0.0.1:{server.port}.*already in use.*--bind"):
        WireServer(server.engine, config)


def test_a_driver_can_cancel(db):
    done = threading.Event()

    def keep_cancelling():
        while not done.wait(0.05):
            db.cancel_safe()

    threading.Thread(target=keep_cancelling, daemon=True).start()
    try:
        with fails_with("57014"):
            db.execute(SLOW)
    finally:
        done.set()
