"""Finding which columns determine another, in a sample of trusted rows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from dqx_heal.fixes.samples import Text
from dqx_heal.settings.project import Probes

MAX_DETERMINANTS = 6
MIN_PREDICTIONS = 8
STRICT, LOOSE = 0.97, 0.8


@dataclass(frozen=True)
class Link:
    """`accuracy` is how often the peers' vote gave a trusted row's own value, with that row left out."""

    determinant: tuple[str, ...]
    column: str
    accuracy: float = 1.0
    coverage: int = 0
    may_object: bool = True  # it explains about as many rows as the best determinant does


def _measure(rows: Sequence[Text], determinant: tuple[str, ...], column: str, probes: Probes) -> Link | None:
    groups: dict[tuple[str | None, ...], list[str]] = defaultdict(list)
    for row in rows:
        if (value := row.get(column)) and all(group := tuple(map(row.get, determinant))):
            groups[group].append(value)
    right: Counter[str] = Counter()
    predictions = 0
    for counts in (Counter(values) for values in groups.values() if len(values) >= probes.min_peers):
        top, support = counts.most_common(1)[0]
        others = counts.total() - 1
        if support - 1 >= max(probes.min_peers, probes.peer_agreement * others):
            right[top] += support
            predictions += support
        if support >= max(probes.min_peers, probes.peer_agreement * others):
            predictions += counts.total() - support
    # Where one value is nearly all there is to predict, agreement says nothing about the determinant.
    if predictions < MIN_PREDICTIONS or len(right) < 2:
        return None
    commonest = max(right.values()) / predictions
    accuracy = right.total() / predictions
    few_values = len(right) < 10  # a habit, such as a customer's usual way to pay, looks like a loose dependency
    if accuracy < (STRICT if few_values else LOOSE) or 1 - accuracy > (1 - commonest) / 4:
        return None
    return Link(determinant, column, accuracy, right.total())


def discover_links(
    rows: Sequence[Text],
    column: str,
    candidates: Iterable[tuple[str, ...]],
    probes: Probes,
    shaky: Collection[str] = (),
) -> list[Link]:
    """The determinants of `column`, best first. Those on `shaky` columns, which are often damaged, go last."""
    links = [link for d in candidates if column not in d and (link := _measure(rows, d, column, probes))]
    links.sort(key=lambda link: (any(name in shaky for name in link.determinant), -link.coverage, link.determinant))
    best = links[0].coverage if links else 0
    kept = [link for link in links if link.coverage >= best / 2][:MAX_DETERMINANTS]
    return [replace(link, may_object=link.coverage >= 0.9 * best and link.accuracy >= STRICT) for link in kept]
