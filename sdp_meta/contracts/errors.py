"""What contracts raise. Each error passes its parts to its base, so that it survives pickling."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sdp_meta.errors import SdpMetaError, reason


class ContractError(SdpMetaError):
    """A model, a transform or a value breaks the rules of contracts."""


class WiringError(ContractError):
    """A pipeline cannot run as it is put together. No step has run."""


@dataclass(frozen=True)
class Violation:
    """One field that does not fit. Paths read `address.city`, `items[].sku`, `prices{key}` and `prices{value}`."""

    kind: Literal["missing", "additional", "duplicate", "type_mismatch"]
    path: str
    given: str | None
    expected: str | None
    remedy: str

    def __str__(self) -> str:
        fault = {
            "missing": f"is missing (expected {self.expected})",
            "additional": "is not in the model",
            "duplicate": "occurs more than once",
            "type_mismatch": f"is {self.given}, expected {self.expected}",
        }[self.kind]
        return f"{self.path} {fault}. {self.remedy}"


def listed(heading: str, items: Iterable[object]) -> str:
    return "\n".join([f"{heading}:", *("  - " + str(item).replace("\n", "\n  ") for item in items)])


class SchemaCoercionError(ContractError):
    """A frame does not fit its contract. `violations` holds every reason."""

    def __init__(self, location: str, mode: str, violations: tuple[Violation, ...]) -> None:
        super().__init__(location, mode, violations)
        self.location, self.mode, self.violations = location, mode, violations

    def __str__(self) -> str:
        return listed(self.location, self.violations)


class PipelineExecutionError(ContractError):
    """The step named `step` raised `cause`."""

    def __init__(self, step: str, cause: Exception) -> None:
        super().__init__(step, cause)
        self.step, self.cause = step, cause

    def __str__(self) -> str:
        return f"Step '{self.step}' failed. {reason(self.cause)}"
