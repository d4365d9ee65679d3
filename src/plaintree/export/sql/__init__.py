"""A model as one SQL query."""

from collections.abc import Sequence

from plaintree.errors import PlaintreeError, suggestion
from plaintree.export.build import statement_of, title_of
from plaintree.export.sql.dialect import Dialect
from plaintree.export.sql.engines import BigQuery, DuckDB, Postgres, Snowflake, Spark, SQLServer
from plaintree.export.sql.query import Select
from plaintree.export.sql.sqlite import SQLite
from plaintree.model.fitted import Model

DIALECTS: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": Postgres(),
    "postgresql": Postgres(),
    "spark": Spark(),
    "bigquery": BigQuery(),
    "snowflake": Snowflake(),
    "tsql": SQLServer(),
}


def to_sql(
    model: Model,
    table: str,
    dialect: str,
    node: bool = False,
    coverage: float | None = None,
    columns: Sequence[str] | None = None,
) -> str:
    """A query for the `columns` of `table`, by default all, and then `prediction`.

    `node` adds the leaf's number, and a `coverage` the bounds `lower` and `upper`.
    """
    if not isinstance(dialect, str) or dialect.lower() not in DIALECTS:
        raise PlaintreeError(f"There is no SQL dialect {dialect!r}. {suggestion(str(dialect), DIALECTS)}")
    if not isinstance(table, str):
        raise PlaintreeError(f"table must be the name of a table, not a {type(table).__name__}.")
    if columns is not None and (isinstance(columns, str) or not all(isinstance(name, str) for name in columns)):
        raise PlaintreeError(f"columns must be a list of the table's column names, not {columns!r}.")
    results, database = statement_of(model), DIALECTS[dialect.lower()]
    outputs = [results.prediction]
    if coverage is not None:
        outputs += results.bounds(coverage)
    if node:
        outputs.append(results.node)
    query = Select(database, table, outputs, model).text(columns)
    query = query.replace("SELECT", f"SELECT  {database.comment(title_of(model))}", 1) + "\n"
    database.check_size(query)
    return query
