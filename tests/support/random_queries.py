"""Seeded queries over awkward tables. Each has one right answer, up to the order of its rows."""

import itertools
import random

_TYPES = {
    "s": "smallint",
    "i": "int",
    "k": "int",
    "b": "bigint",
    "n": "numeric(12,2)",
    "w": "numeric",
    "f": "float8",
    "r": "real",
    "x": "text",
    "v": "varchar(5)",
    "d": "date",
    "ts": "timestamp",
    "tz": "timestamptz",
    "ok": "bool",
}
_KINDS = {
    "int": ("id", "s", "i", "k", "k", "b"),
    "numeric": ("n", "w"),
    "float": ("f", "r"),
    "text": ("x", "v"),
    "date": ("d",),
    "timestamp": ("ts",),
    "timestamptz": ("tz",),
    "bool": ("ok",),
}
_MOMENTS = ("2024-02-29 23:59:59.999999", "1969-12-31 23:59:59.5", "2024-03-31 01:30", "2023-01-01", "2021-01-03 12:00")
_USUAL = {
    "int": (0, 1, 1, 2, 3, -1, -7, 7),
    "numeric": (0, 1, 2.5, -2.5, 0.05, 7, -0.5, 1234.56),
    "float": (0, "-0", 1, 1.5, -2.5, 7, "NaN", "Infinity", "-Infinity"),
    "text": ("", "a", "a", "A", "a ", "ab", "é", "😀ß", "\uffee", "a\nb", "%_", "it's", "1", "\\"),
    "date": ("2024-02-29", "1969-12-31", "2023-01-01", "2021-01-03", "2024-12-30"),
    "timestamp": _MOMENTS,
    "timestamptz": tuple(f"{moment} +00" for moment in _MOMENTS),
    "bool": ("true", "false"),
}
_FAR = ("0001-01-08", "1500-03-01 01:02:03", "1582-10-10", "2500-06-01 00:00:00.000001", "9999-12-30 23:00")
_EXTREME = {
    "s": (32767, -32768),
    "i": (2**31 - 1, -(2**31)),
    "b": (2**63 - 1, -(2**63), 2**53 + 1),
    "n": ("9999999999.99", "-9999999999.99"),
    "w": ("0.000000000000000001", "99999999999.999999999999999999", "-0.499999999999999999"),
    "d": tuple(moment[:10] for moment in _FAR),
    "ts": _FAR,
    "tz": tuple(f"{moment} +00" for moment in _FAR),
}
_TABLES = ("plain", "plain", "small", "small", "empty", "nulls", "extreme", "parted", "altered")
_CASTS = {"int": "int", "numeric": "numeric", "float": "float8"}
ZONES = (*["UTC"] * 8, "Europe/London", "Asia/Kolkata")

# In a form, {kind} is an expression of that kind, and [a|b] a choice.
_FORMS = {
    "int": (
        "({int} [+|-|*|/|%] {int})",
        "({int} [/|%] nullif({int}, 0))",
        "(- {int})",
        "abs({int})",
        "length({text})",
        "({date} - {date})",
        "{int}::[smallint|int|bigint]",
        "{numeric}::[int|bigint]",
    ),
    "numeric": (
        "({numeric} [+|-|*] [{numeric}|{int}])",
        "([{numeric}|{int}] [/|%] nullif({numeric}, 0))",
        "(- {numeric})",
        "[abs|round|trunc]({numeric})",
        "round({numeric}, [0|1|3])",
        "[{int}|{numeric}]::[numeric|numeric(20,1)|numeric(30,4)]",
        "extract([year|quarter|month|day|dow] FROM [{date}|{timestamp}|{timestamptz}])",
    ),
    "float": ("({float}::float8 [+|-|*] {float})", "({float}::float8 / [2|-4])", "abs({float})", "(- {float}::float8)"),
    "text": (
        "({text} || {text})",
        "substring({text} FROM [1|2|3] FOR [0|1|2])",
        "substr({text}, [1|2|9])",
        "{int}::text",
    ),
    "date": ("({date} [+|-] [1|30|365])", "[{timestamp}|{timestamptz}]::date"),
    "timestamp": (
        "date_trunc('[year|quarter|month|week|day|hour|minute]', {timestamp})",
        "[{date}|{timestamptz}]::timestamp",
    ),
    "timestamptz": (
        "date_trunc('[year|quarter|month|week|day|hour|minute]', [{timestamptz}|{date}])",
        "[{date}|{timestamp}]::timestamptz",
    ),
    "bool": (
        *("({same} [=|=|<>|<|<=|>|>=|IS DISTINCT FROM|IS NOT DISTINCT FROM] {same})",) * 5,
        "({int} [=|<|>=] [{numeric}|{float}])",
        "({date} [=|<|>=] {timestamp})",
        *("({bool} [AND|OR] {bool})",) * 2,
        "(NOT {bool})",
        "({bool} IS [|NOT] [TRUE|FALSE|UNKNOWN])",
        "({same} IS [|NOT] NULL)",
        "({same} [|NOT] IN ({same}, {same}[|, NULL|, {same}, {same}]))",
        "({key} [|NOT] IN (1, [2|7|NULL|0, 2, 3]) [AND|OR] {key} [|NOT] IN ([1|3], [0|7|NULL|-1, 0, 7]))",
        "(({key} = 1 OR {key} = [2|NULL]) [AND|OR] ({key} [=|<>|<] [1|3] [AND|OR] {key} [=|<>|>] [1|7]))",
        "({same} [|NOT] BETWEEN {same} AND {same})",
        "({text} [|NOT] LIKE '[a%|%a|_|a_b|%|__|%b%||a|%ß|_%_]')",
    ),
}
_ANY_KIND = (
    "CASE WHEN {bool} THEN {own} [|ELSE {own}|WHEN {bool} THEN {own} ELSE {own}] END",
    "CASE {same} WHEN {same} THEN {own} ELSE {own} END",
    "[coalesce|nullif|greatest|least]({own}, {own})",
)
_FRAMES = (
    "[1|2|UNBOUNDED] PRECEDING",
    "BETWEEN [1 PRECEDING|CURRENT ROW|UNBOUNDED PRECEDING] AND [CURRENT ROW|1 FOLLOWING|UNBOUNDED FOLLOWING]",
    "BETWEEN 1 FOLLOWING AND [2|UNBOUNDED] FOLLOWING",
    "BETWEEN [2|UNBOUNDED] PRECEDING AND 1 PRECEDING",
)
_DIRECTION = "[|| DESC][|| NULLS FIRST| NULLS LAST]"


def _quoted(value):
    return "NULL" if value is None else "'{}'".format(str(value).replace("'", "''"))


def table_statements(partitioned=True):
    """Every table ends up with the same columns."""
    draw, kind_of = random.Random(0), {name: kind for kind, names in _KINDS.items() for name in names}

    def insert(table, ids, nulls=0.2, special=None):
        def cell(name):
            return None if draw.random() < nulls else draw.choice((special or {}).get(name) or _USUAL[kind_of[name]])

        rows = (f"({number}, {', '.join(_quoted(cell(name)) for name in _TYPES)})" for number in ids)
        return f"INSERT INTO {table} (id, {', '.join(_TYPES)}) VALUES {', '.join(rows)}"

    columns = f"(id int, {', '.join(f'{name} {type_}' for name, type_ in _TYPES.items())})"
    for table in sorted(set(_TABLES)):
        options = " WITH (partition_by = 'k, ok')" if table == "parted" and partitioned else ""
        yield f"CREATE TABLE {table} {columns}{options}"
    yield from (insert("plain", range(8)), insert("plain", range(4, 12)), insert("small", range(1, 4), nulls=0))
    yield from (insert("nulls", range(2), nulls=1), insert("extreme", range(8), special=_EXTREME))
    yield insert("parted", range(7), special={"k": (1, 2)})
    yield insert("altered", range(4))
    yield from (f"ALTER TABLE altered RENAME {old} TO {new}" for old, new in (("i", "z"), ("k", "i"), ("z", "k")))
    for name in ("x", "n", "ts"):
        yield from (f"ALTER TABLE altered DROP {name}", f"ALTER TABLE altered ADD {name} {_TYPES[name]}")
    yield insert("altered", range(2, 6))


class RandomQuery:
    """A scope is a list of (SQL, kind): the values that an expression may use."""

    def __init__(self, seed):
        self._draw = random.Random(seed)
        self._numbers = itertools.count()
        self._named = []
        self.zone = self._draw.choice(ZONES)
        kinds, prefix = self._kinds(), ""
        if self._chance(0.1):
            shared = self._kinds("int")
            prefix = f"WITH shared AS ({self._query(shared, [], 1)}) "
            self._named.append(shared)
        self.is_ordered = self._chance(0.3)
        body = self._query(kinds, [], self._draw.choice((0, 1, 1, 1, 2)), may_cut=False)
        self.sql = prefix + body + (self._order(kinds) if self.is_ordered else "")

    def _chance(self, share):
        return self._draw.random() < share

    def _kind(self):
        return self._draw.choice(("int", "int", "int", "int", "text", "text", "numeric", "bool", *_KINDS))

    def _kinds(self, *first):
        return [*first, *(self._kind() for _ in range(self._draw.randint(1, 2)))]

    def _chosen(self, form):
        while "[" in form:
            before, _, rest = form.rpartition("[")
            choices, _, after = rest.partition("]")
            form = before + self._draw.choice(choices.replace(" || ", "\0").split("|")).replace("\0", " || ") + after
        return form

    def _value(self, kind, scope, depth, nesting=0):
        if nesting and self._chance(0.4 if kind == "bool" else 0.2):
            return self._subquery(kind, scope, nesting - 1)
        if depth == 0 or self._chance(0.25):
            if (columns := [sql for sql, own in scope if own == kind]) and self._chance(0.8):
                return self._draw.choice(columns)
            constant = None if self._chance(0.08) else self._draw.choice(_USUAL[kind])
            return f"{_quoted(constant)}::{_CASTS.get(kind, kind)}"
        sql, *parts = self._chosen(self._draw.choice(_ANY_KIND if self._chance(0.2) else _FORMS[kind])).split("{")
        meant = {"own": kind, "same": self._kind()}
        key = self._value("int", scope, 0)
        for hole, rest in (part.split("}") for part in parts):
            sql += (key if hole == "key" else self._value(meant.get(hole, hole), scope, depth - 1, nesting)) + rest
        return sql

    def _simple(self, kind, scope):
        return self._value(kind, scope, self._draw.choice((0, 0, 1)))

    def _condition(self, scope, outer, nesting=0):
        if outer and self._chance(0.7):
            left, kind = self._draw.choice([pair for pair in outer if pair[1] == "int" or self._chance(0.3)] or outer)
            operator = self._chosen("[=|=|=|=|=|<|<>|>=|IS NOT DISTINCT FROM]")
            link = f"{self._simple(kind, scope)} {operator} {left}"
            if self._chance(0.6) and not nesting:
                return link
            return f"{link} {self._chosen('[AND|AND|OR]')} {self._value('bool', scope + outer, 1, nesting)}"
        if nesting and self._chance(0.4):
            test = self._subquery("bool", scope, nesting - 1)
            return test + (
                f" {self._chosen('[AND|AND|OR]')} {self._value('bool', scope, 1, nesting)}" * self._chance(0.5)
            )
        return self._value("bool", scope + (outer if self._chance(0.3) else []), self._draw.randint(1, 2), nesting)

    def _subquery(self, kind, scope, nesting):
        outer = scope if self._chance(0.6) else []
        if kind == "bool" and self._chance(0.9):
            if self._chance(0.4):
                return f"({self._chosen('[|NOT ]')}EXISTS ({self._query(['int'], outer, nesting)}))"
            member, test = self._kind(), self._chosen("[IN|IN|IN|IN|NOT IN|NOT IN|NOT IN|= ANY|<> ALL]")
            return f"({self._simple(member, scope)} {test} ({self._query([member], outer, nesting)}))"
        if self._chance(0.25):
            outer = outer if self._chance(0.2) else []
            return f"({self._query([kind], outer, nesting, may_cut=False)} ORDER BY 1 LIMIT 1)"
        source, inner = self._from(nesting)
        total = [(self._aggregate(kind, inner), kind)]
        item = total[0][0] if self._chance(0.6) else self._value(kind, total, 1)
        if total[0][0] not in item:
            item = f"coalesce({total[0][0]}, {item})"
        return f"(SELECT {item} FROM {source} WHERE {self._condition(inner, outer, nesting)})"

    def _aggregate(self, kind, scope, distinct=True):
        names = {"int": "[count|count|sum|min|max]", "numeric": "[sum|avg|min|max]", "float": "[sum|avg|min|max]"}
        name = self._chosen(names.get(kind, "[min|max]"))
        of = self._kind() if name == "count" else "int" if kind == "numeric" and self._chance(0.3) else kind
        argument = self._simple(of, scope) + ("::float8" if of == "float" else "")
        if name == "count" and self._chance(0.5):
            argument = "*"
        elif distinct and self._chance(0.2):
            argument = f"DISTINCT {argument}"
        condition = f" FILTER (WHERE {self._value('bool', scope, 1)})" if self._chance(0.15) else ""
        return f"{name}({argument}){condition}"

    def _window(self, kind, scope):
        parts = [f"PARTITION BY {self._simple(self._kind(), scope)}"] if self._chance(0.5) else []
        order = f"ORDER BY {self._simple(self._kind(), scope)}{self._chosen(_DIRECTION)}"
        if kind == "int" and self._chance(0.4):
            return f"{self._chosen('[rank|dense_rank]')}() OVER ({' '.join([*parts, order])})"
        if self._chance(0.4):
            # Rows that tie on every column are alike, so it does not matter which comes first.
            parts.append(", ".join([order, *(sql for sql, _ in dict.fromkeys(scope))]))
            if kind == "int" and self._chance(0.3):
                return f"row_number() OVER ({' '.join(parts)})"
            parts.append(f"ROWS {self._chosen(self._draw.choice(_FRAMES))}")
        elif self._chance(0.6):
            parts.append(order)
        return f"{self._aggregate(kind, scope, distinct=False)} OVER ({' '.join(parts)})"

    def _source(self, nesting):
        alias = f"t{next(self._numbers)}"
        if self._named and self._chance(0.5):
            kinds, sql = self._named[0], "shared"
        elif self._chance(0.4 if nesting else 0.08):
            kinds = self._kinds("int")
            sql = f"({self._query(kinds, [], max(nesting - 1, 0))})"
        else:
            # Few columns, so that conditions often meet on one.
            scope = [(f"{alias}.{self._draw.choice(_KINDS[kind])}", kind) for kind in ("int", *_KINDS)]
            return f"{self._draw.choice(_TABLES)} {alias}", scope
        return f"{sql} {alias}", [(f"{alias}.c{place}", kind) for place, kind in enumerate(kinds)]

    def _from(self, nesting):
        sql, scope = self._source(nesting)
        for _ in range(self._draw.choice((0, 0, 0, 0, 1, 1, 2))):
            other, more = self._source(nesting)
            kind = self._chosen("[INNER|LEFT|LEFT|RIGHT|FULL|CROSS]")
            condition = self._condition(more, scope, nesting if self._chance(0.1) else 0)
            sql += f" {kind} JOIN {other}" + ("" if kind == "CROSS" else f" ON {condition}")
            scope = scope + more
        return sql, scope

    def _query(self, kinds, outer, nesting, may_cut=True):
        sql = self._select(kinds, outer, nesting)
        if self._chance(0.12):
            operator = self._chosen("[UNION|UNION ALL|INTERSECT|EXCEPT]")
            sql = f"{sql} {operator} {self._select(kinds, outer, 0)}"
        return sql + (self._order(kinds) if may_cut and self._chance(0.12) else "")

    def _order(self, kinds):
        keys = ", ".join(f"{place + 1}{self._chosen(_DIRECTION)}" for place in range(len(kinds)))
        return f" ORDER BY {keys}{self._chosen('[|| LIMIT [0|1|2|5]| LIMIT 3 OFFSET [1|4]| OFFSET 2]')}"

    def _select(self, kinds, outer, nesting):
        source, scope = self._from(nesting)
        where = f" WHERE {self._condition(scope, outer, nesting)}" if outer or self._chance(0.6) else ""
        shape, rest = self._draw.random(), ""
        if shape < 0.25:
            keys = [self._draw.choice(scope) for _ in range(self._draw.randint(0, 2))]
            rest = f" GROUP BY {', '.join(sql for sql, _ in keys)}" if keys else ""
            totals = [(self._aggregate(kind, scope), kind) for kind in kinds]
            if self._chance(0.3):
                rest += f" HAVING {self._value('bool', keys + totals, 1, nesting)}"
            items = [sql if self._chance(0.6) else self._simple(kind, keys + totals) for sql, kind in totals]
        elif shape < 0.37:
            items = [self._window(kind, scope) if self._chance(0.7) else self._simple(kind, scope) for kind in kinds]
        else:
            usable, inside = scope + (outer if self._chance(0.1) else []), nesting if self._chance(0.25) else 0
            items = [self._value(kind, usable, self._draw.choice((0, 0, 1, 2)), inside) for kind in kinds]
        listed = ", ".join(f"{item} AS c{place}" for place, item in enumerate(items))
        return f"SELECT {'DISTINCT ' if self._chance(0.1) else ''}{listed} FROM {source}{where}{rest}"
