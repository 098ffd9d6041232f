"""A look at a warehouse from outside a run: opening it, and rows as JSON."""

from pathlib import Path
from typing import TYPE_CHECKING

from sdp_meta.errors import SdpMetaError
from sdp_meta.files.mounts import Mounts
from sdp_meta.local.jvm import tune_for_small_data
from sdp_meta.local.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def require_warehouse(path: Path) -> None:
    if not (path / "_state").is_dir():
        raise SdpMetaError(
            f"There is no warehouse in {path}. Give the folder that `sdp-meta run` used: --warehouse DIR."
        )


def opened(path: Path, *, catalog: str, schema: str, mounts: Mounts | None = None, to_write: bool = False) -> Warehouse:
    """Reading takes no lock, so it works beside a run."""
    if not to_write:
        require_warehouse(path)
    tune_for_small_data()
    return Warehouse(path, catalog=catalog, schema=schema, mounts=mounts, exclusive=to_write)


def json_rows(rows: "DataFrame", limit: int) -> list[str]:
    """Spark makes the text, so times are in UTC and not in this machine's zone."""
    return [text for (text,) in rows.selectExpr("to_json(struct(*), map('ignoreNullFields', 'false'))").take(limit)]
