"""Small tables of many types, and random conditions on them."""

# Few values, so that bounds and operands often coincide. The first list is stored; both are compared with.
COLUMNS = {
    "i": ("int", ["-1", "0", "1", "2", "3", "16777217"], ["2.5", "2.0", "1.5::float8", "16777216::real", "1 + 1"]),
    "n": ("numeric(6,2)", ["-0.01", "0", "0.1", "2.5"], ["0.105", "1", "0.1::float8", "0.1::real"]),
    "f": (
        "real",
        ["0.1", "-0.0", "2.5", "'NaN'::real", "'Infinity'::real"],
        ["0.1::real", "0.1::float8", "0", "'0.1'"],
    ),
    "s": (
        "text",
        ["''", "'a'", "'a '", "'ab'", "'B'", "'é'", "repeat('z', 300)"],
        ["'b'", "'a'::char(3)", "lower('AB')"],
    ),
    "c": ("char(3)", ["'a'", "'ab'", "'b'"], ["'a  '", "'a '::text", "'abcd'", "'b'::varchar"]),
    "p": ("text", ["'x'", "'y z'", "'y/z'"], ["'y'"]),
    "d": (
        "date",
        ["date '2021-03-13'", "date '2021-03-14'", "date '2021-03-15'", "date 'infinity'"],
        ["'2021-03-14'", "timestamp '2021-03-14 00:00:01'", "timestamptz '2021-03-14 00:00+00'", "current_date"],
    ),
    "t": (
        "timestamptz",
        [f"timestamptz '2021-03-14 {time}'" for time in ("00:00+00", "05:00+00", "07:30:00.000001+00")],
        ["'2021-03-14 02:30'", "date '2021-03-14'", "timestamp '2021-03-14 00:00'", "now() - interval '1 day'"],
    ),
    "u": (
        "uuid",
        [f"'{digit}0000000-0000-0000-0000-000000000000'::uuid" for digit in "08a"],
        ["'A0000000-0000-0000-0000-000000000000'"],
    ),
    "b": ("boolean", ["true", "false"], ["'t'"]),
}
PARAMETERS = {"i": [1, 2.5, None], "n": [0, 0.1], "f": [0.1, float("nan")], "s": ["a", None], "d": ["2021-03-14"]}


def create_table(db, chance, name, options):
    columns = ", ".join(f"{column} {type_}" for column, (type_, _, _) in COLUMNS.items())
    db.execute(f"CREATE TABLE {name} (id int, {columns}) WITH ({options})")
    for file in range(7):
        choices = [chance.sample([*stored, "NULL"], chance.randint(1, 2)) for _, stored, _ in COLUMNS.values()]
        rows = (f"({file * 3 + row}, {', '.join(map(chance.choice, choices))})" for row in range(chance.randint(1, 3)))
        db.execute(f"INSERT INTO {name} VALUES {', '.join(rows)}")


class Conditions:
    def __init__(self, chance):
        self.chance = chance
        self.parameters = {}

    def any(self, table, depth=2):
        if not depth or self.chance.random() < 0.4:
            return self.leaf(table)
        form = self.chance.choice(["{} AND {}", "{} AND {}", "{} OR {}", "NOT {}", "{} IS NOT TRUE", "{} IS NULL"])
        return f"({form.format(*(self.any(table, depth - 1) for _ in range(form.count('{}'))))})"

    def leaf(self, table):
        name = self.chance.choice(list(COLUMNS))
        op = self.chance.choice(["=", "=", "<>", "<", "<=", ">", ">="])
        forms = [*[f"@ {op} ?"] * 5, f"? {op} @", "@ IS NULL", "@ IS NOT NULL", "@ IS DISTINCT FROM ?"]
        forms += ["@ IN (?, ?)", "@ NOT IN (?, ?)", "@ BETWEEN ? AND ?", "@ NOT BETWEEN ? AND ?"]
        forms += {
            "i": ["@ = ANY (ARRAY[1, NULL, 3])", "@ <> ALL ('{0,2}')", f"@::real {op} ?", f"@::bigint {op} ?"],
            "n": [f"@::int {op} ?"],
            "s": ["@ LIKE 'a%%'", "@ NOT LIKE 'a_'", "@ ILIKE 'b%%'", f"@::varchar(1) {op} ?"],
            "t": [f"@::date {op} date '2021-03-14'"],
            "b": ["@", "NOT @", "@ IS NOT FALSE"],
        }.get(name, [])
        first, *rest = self.chance.choice(forms).replace("@", f"{table}.{name}").split("?")
        return f"({first}{''.join(self.operand(name) + text for text in rest)})"

    def operand(self, name):
        if name in PARAMETERS and self.chance.random() < 0.25:
            key = f"p{len(self.parameters)}"
            self.parameters[key] = self.chance.choice(PARAMETERS[name])
            return f"%({key})s"
        _, stored, others = COLUMNS[name]
        return self.chance.choice([*stored, *others, "NULL"])
