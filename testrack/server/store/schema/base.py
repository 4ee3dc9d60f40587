"""What every table is made from."""

from typing import Any

from sqlalchemy import Connection, Double, ForeignKey, Index, MetaData, Text, event, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from testrack.server.store.columns import BigId


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, float: Double, int: BigId}

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


def partial_index(name: str, *columns: Any, where: str) -> Index:
    index = Index(name, *columns, sqlite_where=text(where))

    @event.listens_for(index, "before_create")
    def for_postgresql(_: Index, connection: Connection, **__: Any) -> None:
        # Naming the option loads the dialect, which a local run starts sooner without.
        if connection.dialect.name == "postgresql":
            index.dialect_options["postgresql"]["where"] = text(where)

    return index


def belongs_to(table: str) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=True)


# Ids that leave the database, in a URL, a message or a cache, are never used twice.
NEVER_REUSED = {"sqlite_autoincrement": True}
