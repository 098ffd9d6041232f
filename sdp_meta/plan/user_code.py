"""The contracts and transforms that specs name. Finding them imports, and so runs, the user's code."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from sdp_meta.spec.origin import Origin

if TYPE_CHECKING:
    from sdp_meta.contracts._chain import Chain
    from sdp_meta.contracts._table import TableContract


def contract_of(reference: str, origin: Origin | None = None) -> "TableContract":
    from sdp_meta.contracts._references import resolve
    from sdp_meta.contracts._table import TableContract

    return TableContract.of(resolve(reference, search=_folders(origin)))


def chain_of(references: Iterable[str], origin: Origin | None = None) -> "Chain":
    from sdp_meta.contracts._chain import Chain
    from sdp_meta.contracts._references import resolve

    return Chain((reference, resolve(reference, search=_folders(origin))) for reference in references)


def lacks_package(error: Exception) -> bool:
    """Whether the user's module was found, and imports a package that this machine lacks."""
    from sdp_meta.contracts._references import MissingDependency

    return isinstance(error, MissingDependency)


def _folders(origin: Origin | None) -> list[Path]:
    """Where to look after the installed packages: beside the onboarding file, then in the working folder."""
    if origin is None or origin.place is None:
        return []
    folders = (Path(origin.place.document.path).parent, Path.cwd(), Path.cwd() / "src")
    return [folder for folder in folders if folder.is_dir()]
