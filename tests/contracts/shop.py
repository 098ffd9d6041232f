"""Models that the tests share. Their annotations are postponed, as in much users' code."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal
from uuid import UUID

from sdp_meta.contracts import SqlType


@dataclass
class Order:
    id: int
    address: Address | None
    items: list[Item]


@dataclass
class Address:
    city: str


@dataclass
class Item:
    sku: str
    quantity: int


class Tier(Enum):
    GOLD = "gold"
    BASIC = "basic"


@dataclass
class Everything:
    number: int
    ratio: float
    flag: bool
    raw: bytes
    day: date
    moment: datetime
    span: timedelta
    amount: Decimal
    price: Annotated[Decimal, SqlType("decimal(10,2)")] | None
    token: UUID
    tier: Tier
    size: Literal[1, 2]
    tags: set[str]
    homes: dict[str, Address]
    orders: tuple[Order, ...]


EVERYTHING = Everything(
    number=2**53 + 1,
    ratio=1,
    flag=True,
    raw=b"\0",
    day=date(2024, 2, 29),
    moment=datetime(2024, 2, 29, 12),
    span=timedelta(hours=1),
    amount=Decimal("1.5"),
    price=None,
    token=UUID(int=1),
    tier=Tier.GOLD,
    size=2,
    tags={"b", "a"},
    homes={"main": Address("Oslo")},
    orders=(Order(1, None, [Item("x", 2)]),),
)
