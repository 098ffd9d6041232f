"""A three-level catalog on Spark's two-level one.

The warehouse's folders are the truth. Each `catalog.schema` gets a numbered schema in Spark's in-memory catalog, and
a table is entered there when somebody names it. The numbers are never stored, and never shown to users.
"""

import itertools
import re
from typing import Any

from pyspark.sql import SparkSession

from sdp_meta.local.layout import Layout
from sdp_meta.local.table_name import Namespace, TableName
from sdp_meta.names import quote

# Spark's catalog is shared by all the warehouses of a process.
_numbers = itertools.count()
_PHYSICAL_SCHEMA = re.compile(r"(?:`?spark_catalog`?\.)?(`?)(sdp_schema_\d+)\1")


class Catalog:
    def __init__(self, spark: SparkSession, layout: Layout, default: Namespace) -> None:
        self.layout = layout
        self.default = default
        self.current = default
        self._jvm: Any = spark._jvm
        self._state = spark._jsparkSession.sessionState()
        self._entries = spark._jsparkSession.sharedState().externalCatalog()
        self._schemas: dict[Namespace, str] = {}

    def use(self, namespace: Namespace) -> None:
        self._state.catalog().setCurrentDatabase(self.physical_schema(namespace))
        self.current = namespace

    def physical_schema(self, namespace: Namespace) -> str:
        """Spark's name for the schema. It exists there if its folder does."""
        name = self._schemas.setdefault(namespace, f"sdp_schema_{next(_numbers)}")
        folder = self.layout.schema(namespace)
        if namespace == self.default or (namespace.schema == "default" and folder.parent.is_dir()):
            folder.mkdir(parents=True, exist_ok=True)
        if folder.is_dir() and not self._entries.databaseExists(name):
            classes = self._jvm.org.apache.spark.sql.catalyst.catalog
            database = classes.CatalogDatabase(name, "", self._uri(str(folder)), self._scala_map())
            self._entries.createDatabase(database, True)
        return name

    def physical_table(self, name: TableName) -> str:
        """Spark's name for the table. It exists there if its Delta log does."""
        schema = self.physical_schema(name.namespace)
        if self.layout.has_table(name) and not self._entries.tableExists(schema, name.table):
            self._entries.createTable(self._entry(schema, name), True)
        return quote(schema, name.table)

    def holds(self, kind: str, name: TableName) -> bool:
        """Whether Spark's catalog has this view or function just now."""
        schema = self.physical_schema(name.namespace)
        exists = self._entries.functionExists if kind == "function" else self._entries.tableExists
        return bool(self._entries.databaseExists(schema) and exists(schema, name.table))

    def readable(self, text: str) -> str:
        """Spark's message or output, with the user's names in place of the numbered schemas."""
        namespaces = {physical: namespace for namespace, physical in self._schemas.items()}

        def restored(match: re.Match[str]) -> str:
            if (namespace := namespaces.get(match[2])) is None:
                return match[0]
            return quote(namespace.catalog, namespace.schema) if match[1] else str(namespace)

        return _PHYSICAL_SCHEMA.sub(restored, text)

    def _entry(self, schema: str, name: TableName) -> Any:
        """Built directly, since CREATE TABLE would spend a second on replaying the table's log."""
        sql, some, none = self._jvm.org.apache.spark.sql, self._jvm.scala.Some, self._jvm.scala.Option.empty()
        classes = sql.catalyst.catalog
        location = some(self._uri(str(self.layout.table(name))))
        required = (
            sql.catalyst.TableIdentifier(name.table, some(schema), some("spark_catalog")),
            classes.CatalogTableType.MANAGED(),
            classes.CatalogStorageFormat(location, none, none, none, False, self._scala_map(), none),
            sql.types.StructType(),
            some("delta"),
        )
        table_class = classes.CatalogTable
        defaults = (getattr(table_class, f"apply$default${position}")() for position in range(6, 23))
        return table_class.apply(*required, *defaults)

    def _uri(self, path: str) -> Any:
        return self._jvm.java.net.URI("file", None, path, None)

    def _scala_map(self) -> Any:
        return self._jvm.PythonUtils.toScalaMap({})
