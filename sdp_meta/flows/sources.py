"""Reading files, tables and topics."""

from collections.abc import Mapping

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.streaming import DataStreamReader

from sdp_meta.flows.auto_loader import stream_files
from sdp_meta.flows.backfill import read_files_once
from sdp_meta.flows.connections import connection_options
from sdp_meta.plan.queries import FileRead, KafkaRead, TableRead


def reader(spark: SparkSession, *, streaming: bool) -> DataFrameReader | DataStreamReader:
    return spark.readStream if streaming else spark.read


def read_files(spark: SparkSession, read: FileRead) -> DataFrame:
    if not read.streaming:
        return read_files_once(spark, read)
    return with_metadata(stream_files(spark, read), read.metadata)


def with_metadata(rows: DataFrame, columns: Mapping[str, str]) -> DataFrame:
    return rows.withColumns({name: F.col(reference) for name, reference in columns.items()}) if columns else rows


def read_table(spark: SparkSession, read: TableRead) -> DataFrame:
    table_reader = reader(spark, streaming=read.streaming).options(**read.options)
    return table_reader.format("delta").load(read.path) if read.path else table_reader.table(read.written)


def read_topic(spark: SparkSession, read: KafkaRead) -> DataFrame:
    options = connection_options(spark, read.connection)
    return with_payload(reader(spark, streaming=read.streaming).format("kafka").options(**options).load(), read.schema)


def with_payload(records: DataFrame, schema: str | None) -> DataFrame:
    """Kafka's own columns, the parts of the record's time, and, given a schema, its value parsed as JSON."""
    added = {"date": F.to_date("timestamp"), "hour": F.hour("timestamp"), "minute": F.minute("timestamp")}
    if schema:
        added["parsed_records"] = F.from_json(F.col("value").cast("string"), schema)
    return records.withColumns(added)
