"""A new project: the templates, the editor's schema, a wheel of sdp-meta and the generated resources."""

import json
import keyword
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sdp_meta.deploy.generation import pending_changes
from sdp_meta.deploy.wheels import Wheel
from sdp_meta.errors import SdpMetaError
from sdp_meta.spec.reference import editor_schema
from sdp_meta.spec.values import catalog_name

FOR_TOOLS = (".pre-commit-config.yaml", ".vscode/tasks.json", "AGENTS.md")
"""The project works without these, so the user's own stay and the rest is written."""
_TEMPLATES = Path(__file__).parent / "templates" / "project"
_FIELD = re.compile(r"@(name|catalog|wheel)@")
# A package of one of these names would hide, or be hidden by, something that the project needs.
_TAKEN = {
    *("sdp_meta", "pyspark", "py4j", "delta", "dlt", "databricks", "pydantic", "yaml", "click", "rich", "jinja2"),
    *("sqlglot", "pytest", "build", "dist", "src", "tests", "resources", "migrations", "sample_data", "vendor"),
    *("warehouse", "pipeline", "default", "information_schema", *sys.stdlib_module_names, *keyword.kwlist),
}


def create_project(folder: Path, *, name: str | None = None, catalog: str = "main") -> list[Path]:
    """Write the project's files and return them. If one that it needs exists already, nothing is written."""
    fields = {"name": _checked_name(name) if name else _name_for(folder), "catalog": _checked_catalog(catalog)}
    if folder.exists() and not folder.is_dir():
        raise SdpMetaError(f"{folder} is a file. Name a folder for the project.")
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        _write_project(draft, fields)
        files = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
        in_the_way = {file: obstacle for file in files if (obstacle := _obstacle(folder, file))}
        files = [file for file in files if file not in in_the_way]
        if existing := sorted({each for file, each in in_the_way.items() if file.as_posix() not in FOR_TOOLS}):
            raise SdpMetaError(f"{folder} already has {', '.join(existing)}. Move them, or choose another folder.")
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(draft / file, folder / file)
    return [folder / file for file in files]


def _obstacle(folder: Path, file: Path) -> str | None:
    """The file itself, even as a link to nothing, or a file where a folder of it must be."""
    above = (parent for parent in list(file.parents)[:-1] if not (folder / parent).is_dir())
    return next((path.as_posix() for path in (file, *above) if os.path.lexists(folder / path)), None)


def _write_project(folder: Path, fields: dict[str, str]) -> None:
    fields = fields | {"wheel": Wheel.of_sdp_meta().write(folder / "vendor").name}
    texts = {"onboarding.schema.json": json.dumps(editor_schema(), indent=2) + "\n"}
    for template in _TEMPLATES.rglob("*.tmpl"):
        # Packaging leaves hidden files out, so their templates have visible names.
        name = template.relative_to(_TEMPLATES).as_posix().removesuffix(".tmpl").replace("dot-", ".")
        name, text = (_FIELD.sub(lambda found: fields[found[1]], each) for each in (name, template.read_text("utf-8")))
        texts[name] = text
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    pending = pending_changes(folder, [str(folder / "onboarding.yml")], migrations_dir=folder / "migrations")
    for change in pending.changes:
        change.apply()


def _name_for(folder: Path) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower())) or "my_project"
    name = name if name[0].isalpha() else f"project_{name}"
    return _checked_name(f"{name}_project" if name in _TAKEN else name)


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z]([a-z0-9_]{0,78}[a-z0-9])?", name) or name in _TAKEN:
        raise SdpMetaError(
            f"'{name}' cannot name a Python package and a schema. Give --name up to 80 lower-case letters, digits "
            "and underscores, starting with a letter, that no other package has."
        )
    return name


def _checked_catalog(catalog: str) -> str:
    try:
        return catalog_name(catalog)
    except ValueError as error:
        raise SdpMetaError(f"{error}.") from None
