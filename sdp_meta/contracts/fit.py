"""Whether one schema fits another. The same answer serves a live frame, a pipeline's wiring and `validate`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from sdp_meta.contracts.datatypes import Array, DataType, Map, Scalar, Struct, Unknown, child
from sdp_meta.contracts.errors import Violation
from sdp_meta.contracts.library import Library
from sdp_meta.contracts.modes import Contract
from sdp_meta.errors import did_you_mean

_ORDER = ("missing", "additional", "duplicate", "type_mismatch")


def violations(given: Struct, wanted: Struct, mode: type[Contract], library: Library) -> tuple[Violation, ...]:
    found = _Comparison(mode, library).structs(given, wanted, "")
    return tuple(sorted(found, key=lambda violation: _ORDER.index(violation.kind)))


@dataclass(frozen=True)
class _Comparison:
    mode: type[Contract]
    library: Library

    def structs(self, given: Struct, wanted: Struct, path: str) -> Iterator[Violation]:
        types, counts = given.types, Counter(field.name for field in given.fields)
        wanted_types = wanted.types
        extra = [name for name in types if name not in wanted_types]
        for name, datatype in wanted_types.items():
            if name not in types:
                yield self.missing(child(path, name), datatype, did_you_mean(name, extra))
            elif counts[name] > 1:
                yield Violation("duplicate", child(path, name), None, None, "Drop or rename the others.")
            else:
                yield from self.types(types[name], datatype, child(path, name))
        if not (self.mode.drops_nested_fields if path else self.mode.drops_columns):
            remedy = "Drop it, add it to the model, or use Project."
            for name in extra:
                yield Violation("additional", child(path, name), self.library.describe(types[name]), None, remedy)

    def missing(self, path: str, wanted: DataType, suggestion: str) -> Violation:
        remedy = "Add it, or remove it from the model." + suggestion
        return Violation("missing", path, None, self.library.describe(wanted), remedy)

    def types(self, given: DataType, wanted: DataType, path: str) -> Iterator[Violation]:
        if isinstance(given, Struct) and isinstance(wanted, Struct):
            yield from self.structs(given, wanted, path)
        elif isinstance(given, Array) and isinstance(wanted, Array):
            yield from self.types(given.element, wanted.element, path + "[]")
        elif isinstance(given, Map) and isinstance(wanted, Map):
            yield from self.types(given.key, wanted.key, path + "{key}")
            yield from self.types(given.value, wanted.value, path + "{value}")
        elif not _same(given, wanted):
            castable = given == Scalar("void") or (isinstance(wanted, Scalar) and self.library.can_cast(given, wanted))
            if not (castable and self.mode.casts):
                remedy = "Cast it, or use ProjectCast." if castable else "No cast does that: convert it in code."
                describe = self.library.describe
                yield Violation("type_mismatch", path, describe(given), describe(wanted), remedy)


def _same(given: DataType, wanted: DataType) -> bool:
    if isinstance(given, Scalar) and isinstance(wanted, Scalar):
        return given.in_frames == wanted.in_frames
    return isinstance(given, Unknown)
