"""The demo's data, generated from a fixed seed."""

import csv
from datetime import date, timedelta
from pathlib import Path
from random import Random

FIRST_FILE = "2026-03-31.csv"
SECOND_FILE = "2026-04-30.csv"
Line = dict[str, str]  # a line of a CSV file, by column

_TOWNS = {"Leeds": "GB", "Bristol": "GB", "Lyon": "FR", "Nantes": "FR", "Bremen": "DE", "Utrecht": "NL"}
_TRADES = ("Bakery", "Bookshop", "Cycles", "Deli", "Florist", "Garage", "Hotel", "Library", "Studio", "Theatre")
_PRODUCTS = {  # each sku's category and price
    "COF-100": ("coffee", 18.5),
    "COF-250": ("coffee", 42.0),
    "TEA-010": ("tea", 9.9),
    "TEA-020": ("tea", 14.25),
    "CUP-300": ("tableware", 6.4),
    "GRN-900": ("equipment", 129.0),
}
_BAD_QUANTITIES = ("a few", "-2", "2 or 3")
_RESENT_ORDERS = 3  # the first of each month, which get no fault


def _write_csv(file: Path, lines: list[Line]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="", encoding="utf-8") as out:
        writer = csv.DictWriter(out, list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)


def write_customers(file: Path) -> None:
    """Write 60 customers, seven of them with a fault."""
    lines = [
        {
            "Customer No": "",
            "name": f"{town} {trade}",
            "email": f"{trade}@{town}.example".lower(),
            "city": town,
            "country": country,
        }
        for trade in _TRADES
        for town, country in _TOWNS.items()
    ]
    for number, line in enumerate(lines, start=1):
        line["Customer No"] = f"C{number:03}"
    for index in (0, 7, 18):
        lines[index]["country"] = "U.K."
    for index in (3, 16, 29):
        lines[index]["country"] = lines[index]["country"].lower()
    lines[11]["email"] += " "
    _write_csv(file, lines)


def _make_order(number: int, first_day: date, random: Random) -> Line:
    sku = random.choice(list(_PRODUCTS))
    category, price = _PRODUCTS[sku]
    day = first_day + timedelta(days=number % 28)
    return {
        "order_id": str(number),
        "customer_id": f"C{random.randint(1, 60):03}",
        "sku": sku,
        "category": category,
        "quantity": str(random.randint(1, 12)),
        "price_eur": f"{price:.2f}",
        "status": random.choice(["placed", "shipped", "shipped", "delivered", "delivered", "cancelled"]),
        "ordered_on": day.isoformat(),
        "updated_at": f"{day} {random.randint(8, 17):02}:{random.randint(0, 59):02}:00",
    }


def _with_fault(line: Line, fault_number: int) -> Line:
    """Return the order with one fault. The kinds take turns, and each round ends with the next bad quantity."""
    faults = [
        {"customer_id": f" {line['customer_id'].lower()}"},
        {"ordered_on": date.fromisoformat(line["ordered_on"]).strftime("%d/%m/%Y")},
        {"price_eur": f"€{line['price_eur']}"},
        {"category": ""},
        {"category": line["category"][:2] + line["category"][1:]},  # a doubled letter
        {"status": "shiped"},  # a typo that nothing else in the row confirms
        {"status": "test"},
        {"status": "done"},
    ]
    round_number, kind = divmod(fault_number, len(faults) + 1)
    faults.append({"quantity": _BAD_QUANTITIES[round_number % len(_BAD_QUANTITIES)]})
    return line | faults[kind]


def write_orders(folder: Path, second: bool) -> None:
    """Write the first or second month's orders. A sixth have a fault, and three come again as newer versions."""
    seed = 1 if second else 0
    random = Random(seed)
    numbers = range(10401, 10601) if second else range(10001, 10401)
    first_day = date(2026, 4, 1) if second else date(2026, 3, 1)
    lines = [_make_order(number, first_day, random) for number in numbers]
    faulty_indexes = random.sample(range(_RESENT_ORDERS, len(lines)), len(lines) // 6)
    for fault_number, index in enumerate(faulty_indexes):
        lines[index] = _with_fault(lines[index], fault_number)
    resent = [
        line | {"status": "delivered", "updated_at": f"{line['ordered_on']} 23:00:00"}
        for line in lines[:_RESENT_ORDERS]
    ]
    _write_csv(folder / (SECOND_FILE if second else FIRST_FILE), lines + resent)
