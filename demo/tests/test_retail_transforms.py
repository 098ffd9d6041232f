from datetime import datetime
from decimal import Decimal

import pytest

from demo.retail_transforms import Order, price_orders
from sdp_meta.contracts import Schema, SchemaCoercionError


def order(order_id, quantity, status):
    return Order(order_id, 1, "TEA", quantity, Decimal("4.50"), status, datetime(2025, 3, 1))


def test_an_order_costs_its_items_unless_it_is_cancelled(sdp_spark):
    orders = Schema(Order).create_dataframe([order(1, 3, "placed"), order(2, 3, " CANCELLED")], sdp_spark)

    priced = price_orders(orders).select("order_id", "status", "total").collect()

    assert sorted(priced) == [(1, "placed", Decimal("13.50")), (2, "cancelled", Decimal("0.00"))]


def test_a_missing_column_is_named_before_any_row_is_read(sdp_spark):
    orders = Schema(Order).create_dataframe([], sdp_spark).drop("quantity")

    with pytest.raises(SchemaCoercionError, match="quantity"):
        price_orders(orders)
