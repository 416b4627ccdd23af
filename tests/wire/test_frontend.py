import contextlib
import random
import struct

import pytest

from pivot.model.errors import PivotError
from pivot.wire import frontend
from tests.wire import client

READERS = {
    frontend.QUERY: frontend.read_string,
    frontend.PARSE: frontend.read_parse,
    frontend.BIND: frontend.read_bind,
    frontend.DESCRIBE: frontend.read_target,
    frontend.CLOSE: frontend.read_target,
    frontend.EXECUTE: frontend.read_execute,
    frontend.SYNC: bytes,
}
STREAM = b"".join(
    [
        client.startup(user="u", database="d"),
        client.query("select 'é'"),
        client.parse("select $1", "s", [23]),
        client.bind([b"1", None], "s", "p", [0, 1], [1]),
        client.describe("P", "p"),
        client.execute("p", 5),
        client.close("S", "s"),
        client.SYNC,
    ]
)


def decode(data, piece):
    decoder, decoded = frontend.Decoder(), []
    decoder.limits = frontend.SESSION_LIMITS
    for start in range(0, len(data), piece):
        decoder.feed(data[start : start + piece])
        if not decoded and (opening := decoder.opening()):
            decoded.append(opening)
        while decoded and (message := decoder.message()):
            decoded.append(READERS.get(message[0], frontend.read_sasl_initial)(message[1]))
    return decoded


@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_messages_are_the_same_however_they_arrive(piece):
    assert decode(STREAM, piece) == [
        frontend.Startup(0, {"user": "u", "database": "d"}),
        "select 'é'",
        ("s", "select $1", [23]),
        ("p", "s", (False, True), [b"1", None], (True,)),
        (True, "p"),
        ("p", 5),
        (False, "s"),
        b"",
    ]


def test_mutated_input_gets_only_clean_errors():
    chance, survived = random.Random(0), 0
    for _ in range(10_000):
        data = bytearray(STREAM)
        for _ in range(chance.randint(1, 3)):
            at, size = chance.randrange(len(data)), chance.randint(1, 4)
            data[at : at + size] = chance.choice([b"", b"\xff" * size, bytes(size), chance.randbytes(size)])
        with contextlib.suppress(PivotError):
            decode(bytes(data), chance.choice([5, 1000]))
            survived += 1
    assert 0 < survived < 5000


@pytest.mark.parametrize(("code", "size"), [(b"Q", 65 << 20), (b"B", -1), (b"S", 10_001), (b"Q", 3), (b"?", 4)])
def test_a_bad_header_is_refused_before_its_body(code, size):
    decoder = frontend.Decoder()
    decoder.limits = frontend.SESSION_LIMITS
    decoder.feed(code + struct.pack("!i", size))
    with pytest.raises(frontend.FramingError):
        decoder.message()
