"""The names of tables and views. Checkpoints hang on them, so they never change."""

from dataclasses import dataclass

from sdp_meta.spec.layer_spec import LayerSpec
from sdp_meta.spec.values import qualified


@dataclass(frozen=True, kw_only=True)
class Naming:
    """What a pipeline's settings decide: where a short name lands, and whether names or paths place tables."""

    catalog: str = "main"
    schema: str = "default"
    legacy_publishing: bool = False
    """Tables are declared by their bare names, and land in the pipeline's own schema."""
    unity_catalog: bool = True

    def full_name(self, *parts: str) -> str:
        return ".".join((self.catalog, self.schema)[: max(0, 3 - len(parts))] + parts).lower()

    def declared_parts(self, catalog: str | None, database: str, table: str) -> tuple[str, ...]:
        return (table,) if self.legacy_publishing else qualified(catalog, database, table)

    def main_parts(self, spec: LayerSpec) -> tuple[str, ...]:
        return self.declared_parts(spec.catalog, spec.database, spec.table)

    def quarantine_parts(self, spec: LayerSpec) -> tuple[str, ...] | None:
        if spec.database_quarantine is None or spec.quarantine_table is None:
            return None
        return self.declared_parts(spec.catalog_quarantine, spec.database_quarantine, spec.quarantine_table)

    def input_view(self, spec: LayerSpec) -> str:
        name = f"{'_'.join(self.main_parts(spec))}_{spec.layer}_inputview"
        return name if self.legacy_publishing else name.lower()


class ViewNames:
    """Hands out view names. A view holds no state, so one that would clash is simply numbered."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def claim(self, name: str) -> str:
        uses = self._uses[name.lower()] = self._uses.get(name.lower(), 0) + 1
        return name if uses == 1 else self.claim(f"{name}_{uses}")
