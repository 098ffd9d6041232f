"""Generated rows, the same for every contender."""

from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

_KINDS = (
    "pmod(xxhash64(id, {n}), 1000000)",
    "concat('text ', pmod(xxhash64(id, {n}), 100000))",
    "pmod(xxhash64(id, {n}), 1000000) / 100D",
    "date_add(DATE'2020-01-01', int(pmod(xxhash64(id, {n}), 2000)))",
    "hex(xxhash64(id, {n}))",
)


def before(spark: SparkSession, rows: int, columns: int = 11) -> DataFrame:
    """`id`, then numbers, texts and dates in turn."""
    values = (f"{_KINDS[n % len(_KINDS)].format(n=n)} AS c{n}" for n in range(columns - 1))
    return spark.range(0, rows, numPartitions=2).selectExpr("id", *values)


def after(spark: SparkSession, rows: int, columns: int = 11) -> DataFrame:
    """1% of the rows changed, 0.5% new and 0.5% gone, spread evenly over the keys."""
    grown = before(spark, rows + rows // 200, columns).where(f"id % 200 != 1 OR id >= {rows}")
    return grown.selectExpr("id", "IF(id % 100 = 0, c0 + 1, c0) AS c0", *grown.columns[2:])


def stored(frame: DataFrame, folder: Path) -> DataFrame:
    frame.write.parquet(str(folder))
    return frame.sparkSession.read.parquet(str(folder))


def digest(frame: DataFrame, columns: list[str]) -> tuple[int, int]:
    return tuple(frame.selectExpr("count(*)", f"bit_xor(xxhash64({', '.join(columns)}))").collect()[0])
