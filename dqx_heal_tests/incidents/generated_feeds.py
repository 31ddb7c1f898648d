"""Generated feeds that vary as real ones do, the faults that a producer can put in one, and a feed without Spark."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from dqx_heal.incidents.delivery_profile import RuleProfile, SampledRow, build_profile
from dqx_heal.incidents.feed import Feed
from dqx_heal.incidents.incident import ExaminedDelivery
from dqx_heal.incidents.incident_log import examine_and_store, load_feed
from dqx_heal.incidents.row_samples import SAMPLE_ROWS

START = datetime(2026, 1, 5, tzinfo=UTC)
STATUSES = ["paid", "shipped", "open", "returned", "cancelled"]
SHOPS = ["Delft", "Gouda", "Leiden", "Breda", "Ede", "Venlo"]
COUNTRIES = ["NL", "DE", "BE", "FR", "GB"]
SCHEMA = (
    "id INT, week INT, ordered_on DATE, shipped_on DATE, email STRING, shop STRING, country STRING, status STRING, "
    "sku STRING, quantity INT, amount DECIMAL(12,2), remark STRING"
)
RULES = {  # each with its column, and what a value that is not empty must match
    "status_known": ("status", "|".join(STATUSES)),
    "country_format": ("country", "[A-Z]{2}"),
    "quantity_positive": ("quantity", r"[1-9]\d*"),
}


class Orders:
    """A weekly feed of orders. Its size, mix of categories, prices and rate of slips all wander from week to week."""

    def __init__(self, seed, rows=300, wander=0.1):
        self.random = random.Random(seed)
        self.rows = rows
        self.wander = wander
        self.week = 0
        self.last_id = 0
        self.price = self.random.uniform(2.5, 5)
        self.price_spread = self.random.uniform(0.3, 1.1)
        self.slips = self.random.uniform(0.005, 0.04)

    def next_week(self, size=1.0):
        self.week += 1
        self.price += self.random.gauss(0.005, self.wander / 5)
        weights = {
            name: [self._wandering(1 / (place + 1)) for place in range(len(values))]
            for name, values in (("status", STATUSES), ("shop", SHOPS), ("country", COUNTRIES))
        }
        slips, remarks, price = self._wandering(self.slips), self._wandering(0.3), self._wandering(1)
        rows = [self._order(weights, remarks, price) for _ in range(round(self._wandering(self.rows * size)))]
        for row in rows:
            for column, slip in (("status", self._typo), ("country", str.lower), ("quantity", "-{}".format)):
                if self.random.random() < slips:
                    row[column] = slip(row[column])
        return rows

    def _wandering(self, value):
        return value * self.random.lognormvariate(0, self.wander)

    def _typo(self, text):
        place = self.random.randrange(len(text))
        return text[:place] + text[place + 1 :]

    def _order(self, weights, remarks, price):
        draw = self.random
        self.last_id += 1
        day = START.date() + timedelta(weeks=self.week, days=draw.randrange(7))
        return {
            "id": str(self.last_id),
            "week": str(self.week),
            "ordered_on": day.isoformat(),
            "shipped_on": (day + timedelta(days=draw.randrange(4))).isoformat(),
            "email": f"user{draw.randrange(5000)}@example.com",
            "shop": draw.choices(SHOPS, weights["shop"])[0],
            "country": draw.choices(COUNTRIES, weights["country"])[0],
            "status": draw.choices(STATUSES, weights["status"])[0],
            "sku": f"TEA-{draw.randrange(40 + self.week):03}",
            "quantity": str(draw.choices([1, 2, 3, 4, 6], [8, 5, 3, 2, 1])[0]),
            "amount": f"{price * draw.lognormvariate(self.price, self.price_spread):.2f}",
            "remark": draw.choice(["gift", "call first", "back door"]) if draw.random() < remarks else None,
        }


def changed(rows, column, change, where=lambda row: True):
    return [row | {column: change(row[column])} if where(row) else row for row in rows]


def scaled(rows, factor=100, **where):
    return changed(rows, "amount", lambda text: f"{float(text) * factor:.2f}", **where)


def swapped(rows, first="shop", second="country"):
    return [row | {first: row[second], second: row[first]} for row in rows]


def shifted(rows, columns=("email", "shop", "country", "status")):
    return [row | dict(zip(columns, [None, *map(row.get, columns)], strict=False)) for row in rows]


def emptied(rows, column="email"):
    return changed(rows, column, lambda _: None)


def renamed(rows, column="status", old="shipped", new="dispatched"):
    return changed(rows, column, lambda text: new if text == old else text)


def day_first(text):
    return f"{date.fromisoformat(text):%d/%m/%Y}"


def from_gouda(row):
    return row["shop"] == "Gouda"


def every(step):
    return lambda row: int(row["id"]) % step == 0


@dataclass(frozen=True)
class Fault:
    kind: str
    columns: tuple[str, ...] = ()
    spoil: Callable = list
    size: float = 1.0


def _swap(first, second):
    return Fault("swapped", (first, second), lambda rows: swapped(rows, first, second))


def _change(kind, column, change, **where):
    return Fault(kind, (column,), lambda rows: changed(rows, column, change, **where))


FAULTS = {
    "cents": Fault("scale", ("amount",), scaled),
    "thousands": Fault("scale", ("amount",), lambda rows: scaled(rows, 0.001)),
    "five times": Fault("scale", ("amount",), lambda rows: scaled(rows, 5)),
    "cents in half": Fault("scale", ("amount",), lambda rows: scaled(rows, where=every(2))),
    "two categories": _swap("shop", "country"),
    "two numbers": _swap("quantity", "amount"),
    "two dates": _swap("ordered_on", "shipped_on"),
    "text and number": _swap("sku", "amount"),
    "four columns": Fault("shifted", ("email", "shop", "country", "status"), shifted),
    "two columns": Fault("shifted", ("status", "sku"), lambda rows: shifted(rows, ("status", "sku"))),
    "all empty": Fault("emptied", ("email",), emptied),
    "all N/A": _change("emptied", "amount", lambda _: "N/A"),
    "half empty": _change("emptied", "sku", lambda _: None, where=every(2)),
    "checked category": Fault("renamed", ("status",), renamed),
    "unchecked category": Fault("renamed", ("shop",), lambda rows: renamed(rows, "shop", "Leiden", "Leyden")),
    "capitals": _change("renamed", "status", str.upper),
    "new shop": _change("new_category", "shop", lambda _: "Zwolle", where=every(6)),
    "day first": _change("format", "ordered_on", day_first),
    "decimal comma": _change("format", "amount", lambda text: text.replace(".", ",")),
    "no dash": _change("format", "sku", lambda text: text.replace("-", "")),
    "one shop": _change("rule", "quantity", "-{}".format, where=from_gouda),
    "any shop": _change("rule", "quantity", "-{}".format, where=every(4)),
    "a tenth": Fault("size", size=0.1),
    "eight times": Fault("size", size=8),
}


def failed_rules(row):
    return [name for name, (column, pattern) in RULES.items() if row[column] and not re.fullmatch(pattern, row[column])]


def profile_of(rows, flagged_rows_only=False, fingerprint=""):
    """Profile the rows as the gate would, with `RULES` in place of DQX."""
    rows = [row for row in rows if failed_rules(row) or not flagged_rows_only]
    drawn = rows if len(rows) <= SAMPLE_ROWS else random.Random(0).sample(rows, SAMPLE_ROWS)
    rules = {name: RuleProfile(columns=(column,), fingerprint=fingerprint) for name, (column, _) in RULES.items()}
    sample = [SampledRow(row, failed_rules(row)) for row in drawn]
    return build_profile(len(rows), sample, rules, flagged_rows_only=flagged_rows_only)


def delivery_of(number, rows, **fields):
    at = START + timedelta(weeks=number)
    return ExaminedDelivery(id=str(number), name=f"week{number}.csv", at=at, rows=len(rows), **fields)


@dataclass
class Replay:
    """Delivers rows to a feed in memory."""

    feed: Feed = field(default_factory=Feed)
    flagged_rows_only: bool = False

    def deliver(self, rows, fingerprint="", **fields):
        """Return the kind and the columns of each incident that the delivery is in."""
        delivery = delivery_of(len(self.feed.deliveries) + 1, rows, **fields)
        examined = self.feed.examine(delivery, profile_of(rows, self.flagged_rows_only, fingerprint), ["id"])
        incidents = {}
        for finding in examined.findings:
            incidents.setdefault(finding.incident, (finding.kind, set()))[1].update(finding.columns)
        return list(incidents.values())


def store_weeks(store, weeks):
    """Examine deliveries and store their profiles, as the gate would."""
    feed = load_feed(store.tables)
    numbered = enumerate(weeks, len(feed.deliveries) + 1)
    new = [(delivery_of(number, rows), profile_of(rows)) for number, rows in numbered]
    examine_and_store(store.tables, store.view.dataset, feed, new)
