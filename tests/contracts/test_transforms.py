from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import polars as pl
import pytest

from sdp_meta.contracts import ContractError, Project, SchemaCoercionError, Strict, side_effect, transform
from tests.contracts.shop import Address


@transform
def shouted(places: Annotated[pl.DataFrame, Project(Address)], times: int = 1) -> Annotated[pl.DataFrame, Strict(Loud)]:
    """Its result's model is defined further down."""
    return places.with_columns(shout=pl.col("city") + "!" * times)


@dataclass
class Loud:
    city: str
    shout: str


def test_a_transform_is_given_the_adapted_frame_and_stays_a_function():
    result = shouted(times=2, places=pl.DataFrame({"zip": ["1"], "city": ["Oslo"]}))
    assert result.to_dicts() == [{"city": "Oslo", "shout": "Oslo!!"}]
    assert (shouted.__name__, shouted.__doc__) == ("shouted", "Its result's model is defined further down.")


def test_the_result_is_checked():
    @transform
    def forgetful(places: pl.DataFrame) -> Annotated[pl.DataFrame, Strict(Loud)]:
        return places

    with pytest.raises(SchemaCoercionError) as raised:
        forgetful(pl.DataFrame({"city": [1], "zip": ["1"]}))
    assert str(raised.value).splitlines() == [
        "The result of forgetful does not fit Strict(Loud):",
        "  - shout is missing (expected String). Add it, or remove it from the model.",
        "  - zip is not in the model. Drop it, add it to the model, or use Project.",
        "  - city is Int64, expected String. Cast it, or use ProjectCast.",
    ]


def test_plain_values_are_checked_by_class():
    @transform
    def total(numbers: list[int], scale: float | None) -> str:
        return sum(numbers) if scale is None else str(sum(numbers) * scale)

    assert total([1, 2], 2) == "6"
    with pytest.raises(ContractError, match=r"Parameter 'numbers' of total must be list\[int\], not tuple"):
        total((1,), 1)
    with pytest.raises(ContractError, match="The result of total must be str, not int"):
        total([1], None)


def test_a_method_can_be_a_transform():
    class Cleaner:
        @transform
        def clean(self, places: Annotated[pl.DataFrame, Project(Address)] | None = None) -> int:
            return 0 if places is None else places.width

    assert (Cleaner().clean(), Cleaner().clean(pl.DataFrame({"city": ["a"], "zip": ["1"]}))) == (0, 1)


def test_a_result_that_is_not_declared_is_an_error():
    with pytest.raises(ContractError, match="declares no result"):
        transform(lambda: 1)()


def no_model(frame: Annotated[pl.DataFrame, Strict]) -> None: ...
def no_mode(frame: Annotated[pl.DataFrame, Address]) -> None: ...
def no_frame(frame: Annotated[list, Strict(Address)]) -> None: ...
def hidden(frames: list[Annotated[pl.DataFrame, Strict(Address)]]) -> None: ...
def starred(*frames: pl.DataFrame) -> None: ...
def gives(frame: pl.DataFrame) -> int: ...


@pytest.mark.parametrize(
    ("decorator", "function", "message"),
    [
        (transform, no_model, r"write Strict\(Model\)"),
        (transform, no_mode, r"write Strict\(Address\)"),
        (transform, no_frame, "directly on a Spark or Polars frame"),
        (transform, hidden, "directly on a Spark or Polars frame"),
        (transform, starred, r"cannot take \*frames"),
        (transform, Loud, "decorates a function"),
        (side_effect, gives, "-> None"),
        (transform(side_effect=True), gives, "-> None"),
    ],
)
def test_a_contract_that_would_check_nothing_is_refused_at_once(decorator, function, message):
    with pytest.raises(ContractError, match=message):
        decorator(function)
