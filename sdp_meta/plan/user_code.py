"""The contracts and transforms that a plan names. Finding them imports, and so runs, the user's code."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sdp_meta.contracts._chain import Chain
    from sdp_meta.contracts._table import TableContract


def contract_of(reference: str, folder: str | None) -> "TableContract":
    from sdp_meta.contracts._table import TableContract

    return TableContract.of(resolved(reference, folder))


def chain_of(references: Iterable[str], folder: str | None, tables: Collection[str] = ()) -> "Chain":
    """`tables` are the first transform's parameters that the entry's inputs feed."""
    from sdp_meta.contracts._chain import Chain

    return Chain([(reference, resolved(reference, folder)) for reference in references], tables)


def lacks_package(error: Exception) -> bool:
    """Whether the user's module was found, and imports a package that this machine lacks."""
    from sdp_meta.contracts._references import MissingDependency

    return isinstance(error, MissingDependency)


def resolved(reference: str, folder: str | None) -> Any:
    """After the installed packages, it looks beside the onboarding file, and then in the working folder."""
    from sdp_meta.contracts._references import resolve

    folders = (Path(folder), Path.cwd(), Path.cwd() / "src") if folder else ()
    return resolve(reference, search=[each for each in folders if each.is_dir()])
