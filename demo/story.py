"""What lands on each of the three days. As a script: `python story.py --landing=DIR [--day=N]`.

It needs only the standard library, so that a job can run this one file.
"""

import argparse
import json
from pathlib import Path

DAYS = {
    1: "Five customers sign up and place orders. One event has no customer id.",
    2: "Customer 1 upgrades and customer 2 leaves. A price rises and a product vanishes. An order is cancelled.",
    3: "A change from day 1 arrives late. Customer 2 and the product return. The ledger has a typing error.",
}

Row = tuple[object, ...]


def _date(day: int) -> str:
    return f"2025-03-{day:02}"


def _at(day: int, time: str) -> str:
    return f"{_date(day)}T{time}:00Z"


def _change(op: str, customer: int | None, country: str | None, tier: str | None, changed_at: str) -> Row:
    return customer, f"Customer {customer:03}" if customer else None, country, tier, changed_at, op


_CUSTOMERS = {
    1: [
        *(
            _change("insert", customer, country, "basic", _at(1, f"08:0{customer}"))
            for customer, country in enumerate(("DE", "FR", "US", "JP", "NL"), start=1)
        ),
        _change("insert", None, "DE", "basic", _at(1, "08:30")),  # bad: no id
    ],
    2: [
        _change("update", 1, "NL", "plus", _at(2, "09:00")),
        _change("delete", 2, None, None, _at(2, "10:00")),
        _change("update", 3, "US", "diamond", _at(2, "11:00")),  # bad: no such tier
    ],
    3: [
        _change("update", 1, "NL", "premium", _at(3, "09:00")),
        _change("update", 1, "NL", "basic", _at(1, "18:00")),  # late: the move happened before both upgrades
        _change("insert", 2, "FR", "plus", _at(3, "10:00")),
        _change("update", 4, "JP", "plus", "yesterday"),  # bad: not a time
    ],
}
_WEB_ORDERS: dict[int, list[Row]] = {
    1: [(101, 1, "MUG", 2, "8.00", "placed", _at(1, "10:00")), (102, 2, "TEA", 3, "4.50", "placed", _at(1, "11:00"))],
    2: [
        (101, 1, "MUG", 2, "8.00", "shipped", _at(2, "12:00")),
        (102, 2, "TEA", 3, "4.50", "cancelled", _at(2, "09:30")),
    ],
    3: [
        (103, 1, "POT", 2, "27.00", "placed", _at(3, "10:00")),
        (101, 1, "MUG", 2, "8.00", "packed", _at(2, "08:00")),  # late: the order has shipped since
    ],
}
_SHOP_ORDERS: dict[int, list[Row]] = {
    1: [(201, 3, "POT", 1, "24.00", "COLLECTED", _at(1, "15:00"))],
    2: [(202, 4, "TEA", 4, "4.50", "COLLECTED", _at(2, "15:00"))],
    3: [(203, 5, "MUG", 0, "8.00", "COLLECTED", _at(3, "15:00"))],  # bad: nothing was sold
}
_LEDGER: dict[int, list[Row]] = {
    1: [(101, "16.00"), (102, "13.50"), (201, "24.00")],
    2: [(101, "16.00"), (102, "0.00"), (201, "24.00"), (202, "18.00")],
    3: [(101, "16.00"), (102, "0.00"), (103, "45.00"), (201, "24.00"), (202, "18.00")],  # 45 should be 54
}
_PRODUCTS: dict[int, list[Row]] = {
    1: [("JAR", "Jar", "6.00"), ("MUG", "Mug", "8.00"), ("POT", "Teapot", "24.00"), ("TEA", "Tea", "4.50")],
    2: [("JAR", "Jar", "6.00"), ("POT", "Teapot", "27.00"), ("TEA", "Tea", "4.50")],
    3: [("MUG", "Mug", "8.00"), ("POT", "Teapot", "27.00"), ("TEA", "Tea", "4.50")],
}
_SHOPS: dict[int, list[Row]] = {
    1: [(1, "DE"), (2, "US")],
    2: [(1, "DE"), (2, "US"), (3, "JP")],
    3: [(1, "DE", 120), (3, "JP", 45)],  # the export gains a column
}


def _csv(header: str, rows: list[Row]) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in [(header,), *rows])


def _json_lines(header: str, rows: list[Row]) -> str:
    return "".join(json.dumps(dict(zip(header.split(","), row, strict=True))) + "\n" for row in rows)


def files_of(day: int) -> dict[str, str]:
    """The text of a day's files, by their paths under the landing folder."""
    order_columns = "order_id,customer_id,sku,quantity,unit_price,status,updated_at"
    feeds = {
        ("customers", "json"): _json_lines("customer_id,label,country,tier,changed_at,op", _CUSTOMERS[day]),
        ("web_orders", "csv"): _csv(order_columns, _WEB_ORDERS[day]),
        ("shop_orders", "csv"): _csv(order_columns, _SHOP_ORDERS[day]),
        ("ledger", "csv"): _csv("order_id,total", _LEDGER[day]),
        ("products", "csv"): _csv("sku,name,price", _PRODUCTS[day]),
        ("shops", "csv"): _csv("shop_id,country,floor_area" if day == 3 else "shop_id,country", _SHOPS[day]),
    }
    return {f"{feed}/{feed}_{_date(day)}.{kind}": text for (feed, kind), text in feeds.items()}


def stage_day(day: int, landing: str | Path) -> list[Path]:
    """Write the day's files and return them. One that is already there keeps its time, so a repeat changes nothing."""
    files = {Path(landing, name): text.encode() for name, text in files_of(day).items()}
    for path, content in files.items():
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return list(files)


def main() -> None:
    parser = argparse.ArgumentParser(description="Land the demo's files.")
    parser.add_argument("--landing", required=True, help="The folder that the onboarding file calls {landing}.")
    parser.add_argument("--day", type=int, choices=DAYS, help="One day only. By default, all three.")
    arguments = parser.parse_args()
    for day in [arguments.day] if arguments.day else DAYS:
        print(f"Day {day}: {len(stage_day(day, arguments.landing))} files in {arguments.landing}")


if __name__ == "__main__":
    main()
