"""What a pipeline's run gave, and what each step was given."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sdp_meta.contracts.errors import ContractError
from sdp_meta.errors import did_you_mean


@dataclass(frozen=True)
class Argument:
    """A value before its contract adapted it. `step` names the step that gave it, if one did."""

    value: Any
    origin: Literal["step", "context", "default"]
    step: str | None = None


@dataclass(frozen=True)
class Invocation:
    """One step's turn. A skipped side effect has the inputs that it would have been given."""

    inputs: Mapping[str, Argument]
    output: Any
    skipped: bool


class PipelineResult(Mapping[str, Any]):
    """The outputs that are not None, by step name. `step_invocations` has every step, in the order of the run."""

    def __init__(self, step_invocations: Mapping[str, Invocation]) -> None:
        self.step_invocations = step_invocations
        self._outputs = {name: each.output for name, each in step_invocations.items() if each.output is not None}

    def __getitem__(self, step: str) -> Any:
        return self._outputs[step]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def get_output(self, step: str) -> Any:
        return self._invocation(step).output

    def get_input(self, step: str, parameter: str) -> Any:
        inputs = self._invocation(step).inputs
        if parameter not in inputs:
            raise ContractError(f"Step '{step}' has no parameter '{parameter}'.{did_you_mean(parameter, inputs)}")
        return inputs[parameter].value

    def get_one_input(self, step: str) -> Any:
        """What a step that is fed by exactly one other was given."""
        fed = [argument.value for argument in self._invocation(step).inputs.values() if argument.origin == "step"]
        if len(fed) != 1:
            raise ContractError(f"Step '{step}' has {len(fed)} inputs from other steps; use get_input.")
        return fed[0]

    def _invocation(self, step: str) -> Invocation:
        if step not in self.step_invocations:
            raise ContractError(f"There is no step '{step}'.{did_you_mean(step, self.step_invocations)}")
        return self.step_invocations[step]
