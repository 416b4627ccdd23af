import uuid
from datetime import UTC, datetime

import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy import orm


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(request, login):
    engine = sa.create_engine(f"postgresql+{request.param}:///pivot", connect_args=login.keywords)
    yield engine
    engine.dispose()


class Base(orm.DeclarativeBase):
    id: orm.Mapped[uuid.UUID] = orm.mapped_column(primary_key=True, default=uuid.uuid4)


class Driver(Base):
    __tablename__ = "drivers"
    name: orm.Mapped[str] = orm.mapped_column(sa.String(20), unique=True, index=True, comment="as licensed")
    hired: orm.Mapped[datetime] = orm.mapped_column(sa.DateTime(timezone=True), server_default=sa.func.now())
    cars: orm.Mapped[list["Car"]] = orm.relationship(cascade="all, delete-orphan")


class Car(Base):
    __tablename__ = "cars"
    driver_id = orm.mapped_column(sa.ForeignKey("drivers.id"), index=True)
    extras = orm.mapped_column(sa.JSON)


def test_the_orm(engine):
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all([Driver(name="Ann", cars=[Car(extras={"seats": 5}), Car()]), Driver(name="Bo", cars=[Car()])])
        session.commit()
        ann, bo = session.scalars(sa.select(Driver).options(orm.selectinload(Driver.cars)).order_by(Driver.name))
        assert ann.hired <= datetime.now(UTC)
        ann.name = "Anne"
        session.delete(bo)
        session.commit()
        seats = sa.func.max(Car.extras["seats"].as_integer())
        query = sa.select(Driver.name, sa.func.count(), seats).join(Driver.cars).group_by(Driver.name)
        assert session.execute(query).all() == [("Anne", 2, 5)]
    Base.metadata.drop_all(engine)
    assert sa.inspect(engine).get_table_names() == ["trips"]


def test_reflection(engine):
    trips = sa.Table("trips", sa.MetaData(), autoload_with=engine)
    assert [str(column.type) for column in trips.c] == ["INTEGER", "TEXT", "NUMERIC(6, 1)", "DATE", "BOOLEAN"]
    assert [column.name for column in trips.c if not column.nullable] == ["id"]


def test_the_system_schema_can_be_browsed(engine):
    inspector = sa.inspect(engine)
    assert "system" in inspector.get_schema_names()
    assert {"tables", "datastores"} <= set(inspector.get_view_names("system"))
    assert list(pd.read_sql_table("datastores", engine, schema="system")["name"]) == ["local"]


def test_pandas_with_its_defaults(engine):
    at = pd.to_datetime(["2026-03-01 10:00:00.5", None]).as_unit("us")
    frame = pd.DataFrame({"Name": ["é", None], "share": [0.25, None], "at": at, "ok": [True, False]})
    frame.to_sql("frame", engine)
    frame.to_sql("frame", engine, if_exists="replace")
    read = pd.read_sql('SELECT * FROM frame ORDER BY "index"', engine)
    pd.testing.assert_frame_equal(read, frame.reset_index())
