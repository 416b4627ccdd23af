import os
from datetime import date
from decimal import Decimal

import pyodbc

SOURCE = "Driver=PostgreSQL Unicode;Server={PGHOST};Port={PGPORT};Database=pivot;Uid={PGUSER};Pwd={PGPASSWORD}"

with pyodbc.connect(SOURCE.format_map(os.environ)) as db:
    db.execute("INSERT INTO trips VALUES (?, ?, ?, ?, ?)", 4, "it's", Decimal("0.1"), date(1999, 12, 31), True)
    db.commit()
    for row in db.execute("SELECT id, city, km, day FROM trips WHERE id IN (?, ?) ORDER BY id", 2, 4):
        print(*row)
    columns = db.cursor().columns("trips", schema="main")
    print(*(f"{column.column_name}:{column.type_name}" for column in columns))
