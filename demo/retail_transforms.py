"""The demo's one piece of Python. `sdp-meta validate` checks its contracts against the onboarding file."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdp_meta.contracts import Project, SqlType, Strict, transform


@dataclass
class Order:
    order_id: Annotated[int, SqlType("int")]
    customer_id: Annotated[int, SqlType("int")]
    sku: str
    quantity: Annotated[int, SqlType("int")]
    unit_price: Annotated[Decimal, SqlType("decimal(8,2)")]
    status: str
    updated_at: datetime


@dataclass
class PricedOrder(Order):
    total: Annotated[Decimal, SqlType("decimal(12,2)")]


@transform
def price_orders(orders: Annotated[DataFrame, Project(Order)]) -> Annotated[DataFrame, Strict(PricedOrder)]:
    """Add what the customer owes. The shops' tills write the status in capitals."""
    status = F.lower(F.trim("status"))
    total = F.when(status == "cancelled", 0).otherwise(F.col("quantity") * F.col("unit_price"))
    return orders.withColumns({"status": status, "total": total.cast("decimal(12,2)")})
