"""A folder of Delta tables, with the Spark session that knows their names."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.files.mounts import Mounts
from sdp_meta.local.installation import spark_home
from sdp_meta.local.internals.gateway import activate, active_session
from sdp_meta.local.internals.locks import descriptor_of
from sdp_meta.local.jvm import root_session
from sdp_meta.local.layout import SchemaName, WarehouseLayout
from sdp_meta.local.resident import lease
from sdp_meta.local.results import FlowResult, UpdateOptions, UpdateResult
from sdp_meta.sql.names import fits, identifier, split_name

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from sdp_meta.local.session.shim import SessionShim
    from sdp_meta.local.vacuum import FreedSpace


class Warehouse:
    """Spark starts when it is first needed.

    An exclusive warehouse is locked against other processes until it is closed. `topics` is a folder that stands
    in for Kafka.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        catalog: str = "main",
        schema: str = "default",
        mounts: Mounts | None = None,
        topics: Path | None = None,
        exclusive: bool = True,
    ) -> None:
        spark_home()
        self.namespace = SchemaName(catalog, schema)
        self.mounts = mounts or Mounts()
        self._layout = WarehouseLayout(Path(path))
        self._topics = topics
        self._exclusive = exclusive
        self._resources = ExitStack()
        self._layout.open()
        if exclusive:
            self._lock()

    def __enter__(self) -> "Warehouse":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is KeyboardInterrupt and self._exclusive:
            lease.end_queries()
        self.close()

    def close(self) -> None:
        self._resources.close()

    @property
    def path(self) -> Path:
        return self._layout.root

    @property
    def spark(self) -> "SparkSession":
        """The warehouse's session. Asking for it also makes it `SparkSession.active()`."""
        activate(self._shim.spark)
        return self._shim.spark

    def tables(self) -> list[str]:
        return [str(name) for name in self._layout.tables()]

    def full_name(self, table: str) -> str:
        """The stored table that a short name fits, in any schema. Any other name comes back as it is."""
        if self._layout.has_table(name := self.namespace.table(table)):
            return str(name)
        fitting = [known for known in self.tables() if fits(known, table)]
        if len(fitting) > 1:
            raise SdpMetaError(f"'{table}' fits {' and '.join(fitting)}. Give its schema too.")
        return fitting[0] if fitting else table

    def read(self, table: str) -> "DataFrame":
        """A table or view, as a batch."""
        name = self.namespace.table(table)
        if self._layout.has_table(name):
            from sdp_meta.local.session.policies import as_seen

            return as_seen(self._shim, name, self._shim.stored(name).read(self.spark), {})
        if self._shim.routines.get("view", name) or self._shim.is_event_log([table]):
            return self.spark.table(identifier(*split_name(table)))
        namesakes = [known for known in self.tables() if known.endswith(f".{name.table}")]
        hint = f" Did you mean '{namesakes[0]}'?" if namesakes else did_you_mean(str(name), self.tables())
        raise SdpMetaError(f"The warehouse {self.path} has no table {name}.{hint}")

    @contextmanager
    def as_member_of(self, groups: str | Sequence[str] | None) -> Iterator[None]:
        """Meanwhile, masks and row filters apply as to a user in just these groups. With None, nothing changes."""
        if groups is None:
            yield
            return
        before, self._shim.groups = self._shim.groups, (groups,) if isinstance(groups, str) else tuple(groups)
        try:
            yield
        finally:
            self._shim.groups = before

    def size(self, table: str) -> int:
        """The bytes of a table's current files."""
        return self._shim.stored(self.namespace.table(table)).size

    def update(
        self,
        declare: "Callable[[SparkSession], object]",
        options: UpdateOptions | None = None,
        *,
        on_flow: Callable[[FlowResult], object] | None = None,
    ) -> UpdateResult:
        """Declare a pipeline and run one update. A definition that is wrong raises before anything is written."""
        from sdp_meta.local.engine.update import run_update

        if not self._exclusive and not (options and options.dry_run):
            raise SdpMetaError("An update needs the warehouse to itself: open it with exclusive=True.")
        activate(self._shim.spark)
        return run_update(self._shim, declare, options or UpdateOptions(), on_flow or (lambda _: None))

    def vacuum(
        self, *, retain: timedelta = timedelta(), change_feeds: bool = False, dry_run: bool = False
    ) -> "list[FreedSpace]":
        """Free replaced files and old state. `change_feeds` also frees what streams have read of those."""
        from sdp_meta.local.vacuum import vacuum

        if not self._exclusive:
            raise SdpMetaError("A vacuum needs the warehouse to itself: open it with exclusive=True.")
        return vacuum(self._layout, retain=retain, change_feeds=change_feeds, dry_run=dry_run)

    def _lock(self) -> None:
        from filelock import FileLock, Timeout

        lock = FileLock(self._layout.lock, timeout=0, thread_local=False)
        try:
            try:
                self._resources.enter_context(lock)
            except Timeout:
                lease.wait_for_dead_clients_locks()
                self._resources.enter_context(lock)
        except Timeout:
            raise SdpMetaError(
                f"The warehouse {self.path} is in use by another run. Wait, or choose another --warehouse."
            ) from None
        self._resources.callback(lease.share_lock(descriptor_of(lock)))

    @cached_property
    def _shim(self) -> "SessionShim":
        root = root_session()
        from sdp_meta.local.internals.hooks import install_hooks
        from sdp_meta.local.session.shim import SessionShim

        install_hooks()
        spark = root.newSession()
        spark.conf.set("spark.databricks.unityCatalog.enabled", "true")
        shim = SessionShim(spark, self._layout, self.namespace, mounts=self.mounts, topics=self._topics)
        self._resources.callback(activate, active_session() or root)
        self._resources.callback(shim.close)
        return shim
