"""Everything that can be checked before there is a Spark session: the chains, the target and the templates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sdp_meta.migrations import environment
from sdp_meta.migrations.files import Migration
from sdp_meta.migrations.folder import read_migrations, up_to
from sdp_meta.migrations.namespace import Namespace
from sdp_meta.migrations.rendering import render_all, template_values


@dataclass(frozen=True)
class PreparedChain:
    namespace: Namespace
    is_dbr: bool
    migrations: Sequence[Migration]
    wanted: Mapping[Migration, str]
    """The SQL of the files that run here, as far as the target, in order."""


def prepare(
    migrations_dir: str | Path,
    *,
    catalog: str,
    schema: str,
    variables: Mapping[str, object] | None,
    to: str | None,
    is_dbr: bool | None,
) -> PreparedChain:
    is_dbr = environment.is_dbr() if is_dbr is None else is_dbr
    namespace, migrations = Namespace.parse(catalog, schema), read_migrations(Path(migrations_dir))
    wanted = migrations if to is None else up_to(migrations, to)
    rendered = render_all(migrations, template_values(catalog, schema, variables, is_dbr=is_dbr))
    return PreparedChain(namespace, is_dbr, migrations, {file: rendered[file] for file in wanted if file in rendered})
