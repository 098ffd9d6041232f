"""Views and SQL functions, kept as their authors wrote them so that they outlive the process."""

from dataclasses import asdict, dataclass
from pathlib import Path

from sdp_meta.local.layout import Layout, read_json, write_json
from sdp_meta.local.table_name import Namespace, TableName


@dataclass(frozen=True)
class Routine:
    body: str
    """The CREATE statement from after the name to its end."""
    catalog: str
    schema: str

    @property
    def namespace(self) -> Namespace:
        """Where the body's unqualified names resolve."""
        return Namespace(self.catalog, self.schema)


class Routines:
    """`kind` is "view" or "function"."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def _file(self, kind: str, name: TableName) -> Path:
        return self._layout.definitions(name.namespace) / f"{name.table}.{kind}.json"

    def get(self, kind: str, name: TableName) -> Routine | None:
        file = self._file(kind, name)
        return Routine(**read_json(file)) if file.is_file() else None

    def put(self, kind: str, name: TableName, routine: Routine) -> None:
        write_json(self._file(kind, name), asdict(routine))

    def remove(self, kind: str, name: TableName) -> None:
        self._file(kind, name).unlink(missing_ok=True)

    def names(self, kind: str, namespace: Namespace) -> list[TableName]:
        files = self._layout.definitions(namespace).glob(f"*.{kind}.json")
        return sorted(TableName(namespace, file.name.partition(".")[0]) for file in files)
