"""The tables. `meta`, `events` and `blobs` are the store; the rest can be rebuilt from them."""

from sqlalchemy import BigInteger, Index, Integer, LargeBinary, MetaData, String, Table, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

STORE_FORMAT = 1

# Keys are compared as bytes on every database, so that ranges and order agree.
Key = String().with_variant(String(collation="C"), "postgresql")
Position = BigInteger().with_variant(Integer(), "sqlite")


class BaseRow(SQLModel, registry=registry()):
    """The base of our tables, with metadata apart from that of a program that embeds us."""

    model_config = {"defer_build": True}


class MetaRow(BaseRow, table=True):
    """A named number, such as the store's format."""

    __tablename__ = "meta"
    __table_args__ = ({"sqlite_with_rowid": False},)
    name: str = Field(primary_key=True)
    value: int


class EventRow(BaseRow, table=True):
    """An event of the log."""

    __tablename__ = "events"
    __table_args__ = (
        Index("events_by_key", "key", unique=True, sqlite_where=text("key IS NOT NULL")),
    )
    position: int = Field(primary_key=True, sa_type=Position)
    type: str
    version: int
    run: str
    operation: str
    actor: str
    time: int = Field(sa_type=BigInteger)
    key: str | None
    payload: bytes = Field(sa_type=LargeBinary)
    hash: bytes = Field(sa_type=LargeBinary)


class BlobRow(BaseRow, table=True):
    """A blob, as `codec` stores it. It may be compressed against the blob `base`."""

    __tablename__ = "blobs"
    address: bytes = Field(primary_key=True, sa_type=LargeBinary)
    codec: str
    base: bytes | None = Field(sa_type=LargeBinary)
    data: bytes = Field(sa_type=LargeBinary)


class EvalRunRow(BaseRow, table=True):
    """An index into the log, from an eval run's id or slot to its event."""

    __tablename__ = "eval_runs"
    position: int = Field(primary_key=True, sa_type=Position)
    id: str = Field(unique=True, sa_type=Key)
    run: str
    slot: str = Field(index=True, sa_type=Key)
    cost: float | None


class JudgeRunRow(BaseRow, table=True):
    """An index into the log, from a judge run's id or eval run to its event."""

    __tablename__ = "judge_runs"
    position: int = Field(primary_key=True, sa_type=Position)
    id: str = Field(unique=True, sa_type=Key)
    eval_run: str = Field(index=True, sa_type=Key)
    run: str
    cost: float | None


class StateRow(BaseRow, table=True):
    """What holds now, and since which position: a slot, a tally, an override and so on."""

    __tablename__ = "states"
    __table_args__ = ({"sqlite_with_rowid": False},)
    run: str = Field(primary_key=True, sa_type=Key)
    kind: str = Field(primary_key=True, sa_type=Key)
    key: str = Field(primary_key=True, sa_type=Key)
    since: int = Field(sa_type=Position)
    value: bytes = Field(sa_type=LargeBinary)


class PastStateRow(BaseRow, table=True):
    """What held from `since` until just before `until`."""

    __tablename__ = "past_states"
    __table_args__ = ({"sqlite_with_rowid": False},)
    run: str = Field(primary_key=True, sa_type=Key)
    kind: str = Field(primary_key=True, sa_type=Key)
    key: str = Field(primary_key=True, sa_type=Key)
    until: int = Field(primary_key=True, sa_type=Position)
    since: int = Field(sa_type=Position)
    value: bytes = Field(sa_type=LargeBinary)


metadata: MetaData = BaseRow.metadata
meta: Table = metadata.tables["meta"]
events: Table = metadata.tables["events"]
blobs: Table = metadata.tables["blobs"]
eval_runs: Table = metadata.tables["eval_runs"]
judge_runs: Table = metadata.tables["judge_runs"]
states: Table = metadata.tables["states"]
past_states: Table = metadata.tables["past_states"]
PROJECTIONS = (eval_runs, judge_runs, states, past_states)
