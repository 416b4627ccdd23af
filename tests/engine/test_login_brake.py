import pytest

from pivot.engine import login_brake
from pivot.engine.login_brake import PER_ADDRESS, PER_USER, LoginBrake
from pivot.model.errors import PivotError, SqlState
from tests.support.lake import ManualClock

WRONG, BRAKED = "28P01", "53300"
HOST = "192.0.2.1"


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def brake(clock):
    return LoginBrake(clock.now)


def log_in(brake, name="ann", host=HOST, *, right):
    try:
        with brake.attempt(name, host):
            if not right:
                raise PivotError(SqlState.INVALID_PASSWORD, "wrong")
    except PivotError as error:
        return error.sqlstate
    return "in"


def guesses(brake, times, **who):
    """How many of them were answered."""
    return [log_in(brake, **who, right=False) for _ in range(times)].count(WRONG)


def test_good_logins_are_not_counted_and_forgive_nothing(brake):
    assert guesses(brake, PER_USER.failures - 1) == PER_USER.failures - 1
    assert {log_in(brake, right=True) for _ in range(500)} == {"in"}
    assert guesses(brake, 5) == 1


def test_the_brake_comes_off_soon_however_many_were_refused(brake, clock):
    assert guesses(brake, 1000) == PER_USER.failures
    clock.advance(PER_USER.seconds - 1)
    assert log_in(brake, right=True) == BRAKED
    clock.advance(1)
    assert (log_in(brake, right=True), guesses(brake, 5)) == ("in", 1)
    clock.advance(86_400)
    assert guesses(brake, 1000) == PER_USER.failures


@pytest.mark.parametrize(
    ("guesser", "same", "other"),
    [(HOST, f"::ffff:{HOST}", "::ffff:192.0.2.2"), ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1")],
)
def test_it_holds_for_one_name_at_one_address(brake, guesser, same, other):
    guesses(brake, 1000, host=guesser)
    tries = [("ann", same), ("ann", other), ("bob", guesser)]
    assert [log_in(brake, *who, right=True) for who in tries] == [BRAKED, "in", "in"]


def test_trying_many_names_is_braked_too(brake, clock):
    assert sum(guesses(brake, 1, name=f"user{n}") for n in range(1000)) == PER_ADDRESS.failures
    clock.advance(PER_ADDRESS.seconds)
    assert log_in(brake, right=True) == "in"


@pytest.mark.parametrize("right", [True, False])
def test_a_guess_begun_before_the_brake_went_on_learns_nothing(brake, right):
    with pytest.raises(PivotError, match="too many logins"), brake.attempt("ann", HOST):
        guesses(brake, PER_USER.failures)
        if not right:
            raise PivotError(SqlState.INVALID_PASSWORD, "wrong")


def test_only_the_latest_counts_are_kept(clock, monkeypatch):
    monkeypatch.setattr(login_brake, "MAX_COUNTS", 10)
    brake = LoginBrake(clock.now)
    guesses(brake, PER_USER.failures)
    for n in range(5):
        guesses(brake, 1, host=f"198.51.100.{n}")
    assert log_in(brake, right=True) == "in"
