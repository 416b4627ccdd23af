"""The proleptic Gregorian calendar over all of PostgreSQL's years. Year 0 is 1 BC, and day 0 is 1970-01-01."""

from datetime import date

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
POSTGRES_EPOCH_DAY = 10957  # 2000-01-01, from which the binary forms count
DAYS_IN_400_YEARS = 146097  # after which the calendar repeats
_UNIX_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


def day_number(year: int, month: int, day: int) -> int:
    """Raises ValueError if there is no such date."""
    cycles, year = divmod(year - 1, 400)
    return date(year + 1, month, day).toordinal() - _UNIX_EPOCH_ORDINAL + cycles * DAYS_IN_400_YEARS


def date_text(days: int) -> tuple[str, bool]:
    """The ISO date, and whether it is BC."""
    cycles, ordinal = divmod(days + _UNIX_EPOCH_ORDINAL - 1, DAYS_IN_400_YEARS)
    day = date.fromordinal(ordinal + 1)
    year = day.year + 400 * cycles
    return f"{year if year > 0 else 1 - year:04}-{day.month:02}-{day.day:02}", year <= 0


def time_text(micros: int) -> str:
    seconds, fraction = divmod(micros, SECOND)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:06}".rstrip("0") if fraction else text


def offset_text(seconds_east: int) -> str:
    size = time_text(abs(seconds_east) * SECOND).removesuffix(":00").removesuffix(":00")
    return ("-" if seconds_east < 0 else "+") + size


def round_micros(micros: int, precision: int | None) -> int:
    """To so many decimal places of a second, halves going away from zero."""
    if precision is None or precision >= 6:
        return micros
    unit: int = 10 ** (6 - precision)
    size = (abs(micros) + unit // 2) // unit * unit
    return -size if micros < 0 else size
