"""The onboarding files and their companions, each read once however many entries and environments use it."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

from sdp_meta.errors import did_you_mean
from sdp_meta.spec.diagnostics import Diagnostic, Severity
from sdp_meta.spec.documents import Document, PathReader, Place, absolute, read_document, read_text
from sdp_meta.spec.limits import UnreadableTextError

FilePaths = Iterable[str | PathLike[str]]
_TOP_LEVEL_KEYS = ("defaults", "flows", "description", "$schema")


@dataclass(frozen=True)
class Written:
    """An entry, or a file's defaults, as it stands in the file."""

    keys: dict[str, Any]
    place: Place
    defaults: "Written | None" = None


class Files:
    def __init__(self, files: FilePaths, read: PathReader) -> None:
        self._read = read
        self._documents: dict[str, Document | None] = {}
        self._texts: dict[str, str] = {}
        self.diagnostics: list[Diagnostic] = []
        self.onboarding: set[Document] = set()
        self.entries: list[Written] = []
        for path, file in {absolute(fspath(file)): fspath(file) for file in files}.items():
            self._add_onboarding_file(file, path)

    @property
    def paths(self) -> list[str]:
        """Every file that has been read."""
        return [*self._documents, *self._texts]

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(path, self._read)
        return self._texts[path]

    def document(self, file: str, path: str) -> Document | None:
        """The parsed file, or None once its faults are reported. One that cannot be opened raises."""
        if path not in self._documents:
            try:
                self._documents[path] = document = read_document(file, path, self._read)
            except UnreadableTextError as error:
                if error.line is None:
                    raise
                self._documents[path] = None
                self.diagnostics.append(Diagnostic("error", error.code, str(error), file, error.line))
            else:
                for key, line in document.content.repeated_keys:
                    message = f"{key} is set twice in one map. The last value is used."
                    self.diagnostics.append(Diagnostic("warning", "repeated-key", message, file, line))
        return self._documents[path]

    def _add_onboarding_file(self, file: str, path: str) -> None:
        try:
            document = self.document(file, path)
        except UnreadableTextError as error:
            self.diagnostics.append(Diagnostic("error", error.code, str(error), file))
            return
        if document is not None:
            self.onboarding.add(document)
            self._add_entries(document.content.data, Place(document))

    def _add_entries(self, data: Any, place: Place) -> None:
        defaults = None
        if isinstance(data, dict) and ("flows" in data or "defaults" in data):
            defaults = self._defaults(data, place)
            data, place = data.get("flows"), place.child("flows")
        if not data:
            self._report("error", "bad-shape", "The file has no entries.", place)
        elif not isinstance(data, list | dict):
            self._report("error", "bad-shape", "Expected a list of entries, or a map of defaults and flows.", place)
        elif isinstance(data, dict):
            self.entries.append(Written(data, place, defaults))
        else:
            for index, item in enumerate(data):
                if isinstance(item, dict):
                    self.entries.append(Written(item, place.child(index), defaults))
                elif item is not None:
                    self._report("error", "bad-shape", "An entry must be a map of keys.", place.child(index))

    def _defaults(self, data: dict[str, Any], place: Place) -> Written | None:
        for key in data:
            if key not in _TOP_LEVEL_KEYS and not key.startswith("_"):
                advice = did_you_mean(key, _TOP_LEVEL_KEYS) or " Start it with '_' if it is a note or holds anchors."
                self._report(
                    "error", "bad-shape", f"{key} cannot stand beside defaults and flows.{advice}", place.child(key)
                )
        if isinstance(data.get("defaults"), dict):
            return Written(data["defaults"], place.child("defaults"))
        if data.get("defaults"):
            self._report("error", "bad-shape", "defaults must be a map of an entry's keys.", place.child("defaults"))
        return None

    def _report(self, severity: Severity, code: str, message: str, place: Place) -> None:
        self.diagnostics.append(Diagnostic(severity, code, message, place.file, place.line))
