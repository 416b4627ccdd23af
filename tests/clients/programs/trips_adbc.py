from datetime import date
from decimal import Decimal

import pyarrow as pa
from adbc_driver_postgresql import dbapi

with dbapi.connect("postgresql://") as db, db.cursor() as cursor:
    trip = {"id": pa.array([4], pa.int32()), "city": ["it's"], "km": [Decimal("0.1")], "day": [date(1999, 12, 31)]}
    cursor.adbc_ingest("trips", pa.table(trip), mode="append")
    db.commit()
    cursor.execute("SELECT id, city, km, day FROM trips WHERE id % 2 = 0 ORDER BY id")
    for row in cursor.fetch_arrow_table().to_pylist():
        print(*row.values())
    print(*(f"{field.name}:{field.type}" for field in db.adbc_get_table_schema("trips") if field.name != "km"))
