"""What the onboarding files hold in one environment: entries, each with the defaults beneath it, and `tables`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from sdp_meta.errors import did_you_mean
from sdp_meta.errors.diagnostics import Diagnostic, Severity
from sdp_meta.spec.chosen import in_any_environment
from sdp_meta.spec.documents import Document, Place
from sdp_meta.spec.limits import IS_IT_DATA, MAX_ENTRIES, MAX_NESTING, UnreadableTextError
from sdp_meta.spec.values import LAYERS
from sdp_meta.spec.vocabulary import TOP_LEVEL_KEYS

_ENTRY_KEYS = ("data_flow_", "source_format", "source_details", *(f"{layer}_" for layer in LAYERS))
_MANY_ITEMS = 100


@dataclass(frozen=True, eq=False)
class Written:
    """An entry, or a file's defaults, as it stands in the file."""

    keys: dict[str, Any]
    place: Place
    defaults: tuple["Written", ...] = ()
    """Each is laid over those before it, so the file's own come last."""


class WrittenEstate:
    def __init__(
        self, documents: Iterable[Document], named: set[str], load: Callable[[str, str], Document | None]
    ) -> None:
        """`named` has the paths that no folder or glob gave. `load` reads a file that is extended, by name and path."""
        self._load = load
        self._defaults: dict[str, tuple[Written, ...] | None] = {}
        self._extended: set[str] = set()
        self.diagnostics: list[Diagnostic] = []
        self.entries: list[Written] = []
        self.outside_tables: list[Written] = []
        """Each file's `tables`."""
        self.needs_environment = False
        """Whether some file has defaults for each of several environments, and none for the rest."""
        without_flows = [document for document in documents if not self._add(Place(document))]
        for document in (each for each in without_flows if each.path not in self._extended):
            message = "The file has no entries, and none of the others extends it."
            if document.path in named:
                self._report("error", "bad-shape", message, Place(document))
            else:
                self._report("warning", "ignored-key", message, Place(document))

    @property
    def paths(self) -> Iterable[str]:
        """Of the files that have defaults to give, extended ones included."""
        return self._defaults.keys()

    def _add(self, place: Place) -> bool:
        """False if the file has only defaults."""
        if not _has_top(data := place.value):
            self._add_entries(place, ())
        elif (found := self._defaults_of(place.document, ())) is None:
            pass  # Without their defaults, the entries would each be found wanting.
        elif "flows" in data:
            self._add_entries(place.child("flows"), found)
        elif misplaced := [key for key in ("flows", "data_flow_id") if key in (data.get("defaults") or ())]:
            message = f"The file has no entries, and {misplaced[0]} stands inside defaults. Check the indentation."
            self._report("error", "bad-shape", message, place.child("defaults").child(misplaced[0]))
        else:
            return bool(data.get("tables")) or any(gap.steps == ("flows",) for gap in place.gaps)
        return True

    def _add_entries(self, place: Place, defaults: tuple[Written, ...]) -> None:
        data = place.value
        items = data if isinstance(data, list) else [data]
        if not any(items):
            is_for_other_environments = (place.written.path, place.written.value) != (place.path, data)
            if not is_for_other_environments:
                self._report("error", "bad-shape", "The file has no entries.", place)
        elif not _are_entries(items):
            message = "Expected a list of entries, or defaults and flows. An entry must be a map with a data_flow_id."
            self._report("error", "bad-shape", f"{message} {IS_IT_DATA}", place)
        elif len(items) > MAX_ENTRIES:
            message = f"The file has more than {MAX_ENTRIES:,} entries. Split it. {IS_IT_DATA}"
            self._report("error", "limit", message, place)
        elif isinstance(data, dict):
            self.entries.append(Written(data, place, defaults))
        else:
            for index, item in enumerate(data):
                if isinstance(item, dict):
                    self.entries.append(Written(item, place.child(index), defaults))
                elif item is not None:
                    self._report("error", "bad-shape", "An entry must be a map of keys.", place.child(index))

    def _defaults_of(self, document: Document, trail: tuple[Document, ...]) -> tuple[Written, ...] | None:
        """None if they cannot be known. A file that is reached twice counts once, at its first place."""
        if document.path not in self._defaults:
            place, found = Place(document), None
            if self._has_sound_top(data := place.value, place):
                if data.get("tables"):
                    self.outside_tables.append(Written(data["tables"], place.child("tables")))
                found = self._inherited(place.child("extends"), (*trail, document))
                if found is not None and data.get("defaults"):
                    found += (Written(data["defaults"], place.child("defaults")),)
            self._defaults[document.path] = found
        return self._defaults[document.path]

    def _inherited(self, place: Place, trail: tuple[Document, ...]) -> tuple[Written, ...] | None:
        paths = in_any_environment(Place(place.document).written.child("extends").value)
        self._extended.update(place.document.anchor(path.strip()) for path in paths if isinstance(path, str))
        places = map(place.child, range(len(place.value))) if isinstance(place.value, list) else [place]
        chains = [self._extend(each, trail) for each in places if each.value not in (None, "") or each.is_blank]
        if any(chain is None for chain in chains):
            return None
        return tuple(dict.fromkeys(defaults for chain in chains for defaults in chain or ()))

    def _extend(self, place: Place, trail: tuple[Document, ...]) -> tuple[Written, ...] | None:
        try:
            document = self._extended_at(place, trail)
        except UnreadableTextError as error:
            self._report("error", error.code, f"extends: {error}", place)
            return None
        return self._defaults_of(document, trail) if document else None

    def _extended_at(self, place: Place, trail: tuple[Document, ...]) -> Document | None:
        if not isinstance(written := place.value, str) or "{" in written:
            raise UnreadableTextError("It takes a path or a list of paths, with no placeholder.", code="bad-value")
        name, path = place.document.name_of(written.strip()), place.document.anchor(written.strip())
        if path in (paths := [each.path for each in trail]):
            circle = " -> ".join([*(each.file for each in trail[paths.index(path) :]), name])
            raise UnreadableTextError(f"The files extend each other: {circle}.", code="cycle")
        if len(trail) > MAX_NESTING:
            raise UnreadableTextError(f"The chain is longer than {MAX_NESTING} files.", code="limit")
        document = self._load(name, path)
        if document and not (_has_top(data := document.content.data) and data.keys() - {"flows"}):
            message = f"{name} has nothing to share. Put its keys under defaults, or its tables under tables."
            raise UnreadableTextError(message, code="bad-shape")
        return document

    def _has_sound_top(self, data: dict[str, Any], place: Place) -> bool:
        strays = [key for key in data if key not in TOP_LEVEL_KEYS and not key.startswith("_")]
        for key in strays:
            advice = did_you_mean(key, TOP_LEVEL_KEYS) or " Start it with '_' if it is a note or holds anchors."
            message = f"{key} cannot stand beside defaults and flows.{advice}"
            self._report("error", "bad-shape", message, place.child(key))
        for key, content in (("defaults", "an entry's keys"), ("tables", "tables' names to their columns")):
            if not isinstance(data.get(key) or {}, dict):
                self._report("error", "bad-shape", f"{key} must be a map of {content}.", place.child(key))
                return False
        if gaps := [gap for gap in place.gaps if gap.steps[0] == "extends" or gap.steps == ("defaults",)]:
            self.needs_environment |= len(gaps[0].names) > 1
            self._report("error", "environment-gap", gaps[0].message, place.of(gaps[0]))
            return False
        return not strays or (bool(data.get("defaults")) and "flows" in data)

    def _report(self, severity: Severity, code: str, message: str, place: Place) -> None:
        file, line, column = place.position
        self.diagnostics.append(Diagnostic(severity, code, message, file, line, column=column))


def _has_top(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    is_entry = "data_flow_id" in data
    return not data.keys().isdisjoint(("flows", "defaults", "tables")) or ("extends" in data and not is_entry)


def _are_entries(items: list[Any]) -> bool:
    """A few items may be a first draft. Many, of which none has an id, are rows."""
    wanted = "data_flow_id" if len(items) > _MANY_ITEMS else _ENTRY_KEYS
    return any(key.startswith(wanted) for item in items if isinstance(item, dict) for key in item)
