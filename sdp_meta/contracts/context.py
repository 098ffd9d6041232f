"""The values that a pipeline injects, found by type."""

from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

from sdp_meta.contracts.errors import WiringError
from sdp_meta.contracts.models import unwrap
from sdp_meta.contracts.ports import ValuePort


class ContextClass:
    """A context provides itself and, if it is a dataclass, each of its fields."""

    def __init__(self, kind: type | None, local_names: dict[str, Any]) -> None:
        if not isinstance(kind, type | None):
            raise WiringError(f"Pipeline takes the class of its context, not {kind!r}. Pass the instance to run().")
        self.kind = kind
        self.attributes: dict[Any, str | None] = {kind: None}
        if kind is not None and is_dataclass(kind):
            self._add_fields(kind, local_names if "<locals>" in kind.__qualname__ else {})

    def _add_fields(self, kind: type, local_names: dict[str, Any]) -> None:
        try:
            hints = get_type_hints(kind, localns=local_names)
        except NameError as error:
            raise WiringError(f"Cannot read the annotations of {kind.__name__}: {error}.") from error
        for field in fields(kind):
            provided = context_key(hints[field.name])
            if provided in self.attributes:
                raise WiringError(
                    f"{kind.__name__}.{self.attributes[provided]} and .{field.name} are both {ValuePort(provided)}. "
                    "Context is found by type, so give one of them a NewType."
                )
            self.attributes[provided] = field.name

    def value(self, context: Any, wanted: Any) -> Any:
        attribute = self.attributes[wanted]
        return context if attribute is None else getattr(context, attribute)


def context_key(hint: Any) -> Any:
    """The type without `Annotated` and `Optional`. A NewType is kept, since it tells two strings apart."""
    return unwrap(hint, keep_new_types=True)[0]
