"""Pydantic's errors in the words of the onboarding format."""

from pydantic_core import ErrorDetails

_EXPECTED = {
    "string_type": "text",
    "tuple_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


def root_causes(problems: list[ErrorDetails]) -> list[ErrorDetails]:
    """Pydantic also calls a list too short when that is only because its items were refused."""
    parents = {each["loc"][:end] for each in problems for end in range(len(each["loc"]))}
    return [each for each in problems if each["type"] != "too_short" or each["loc"] not in parents]


def explain(problem: ErrorDetails, key: str) -> tuple[str, str]:
    """A code and a message. `key` is how the file spells the top of the problem's path."""
    name = key + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"][1:])
    kind, given = problem["type"], problem["input"]
    if kind == "missing":
        return "missing-key", f"{name} is required."
    if kind == "too_short":
        return "missing-key", f"{name} must not be empty."
    if kind in _EXPECTED:
        found = "a map" if isinstance(given, dict) else "a list" if isinstance(given, list) else repr(given)
        advice = " In YAML, quote text that holds ': '." if kind == "string_type" and isinstance(given, dict) else ""
        return "bad-value", f"{name} must be {_EXPECTED[kind]}, not {found}.{advice}"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should").strip()
    return "bad-value", f"{name}: {reason}{'' if reason.endswith(('.', '?')) else '.'}"
