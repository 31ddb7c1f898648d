"""Every way to write the answers as parts of their values and constant texts.

The ways form a graph. A node is how much of each answer is written, and an edge writes one part in all of them.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix

from dqx_heal.judgement.by_example import picks
from dqx_heal.judgement.by_example.programs import Outcome, Steps, Texts, run_all
from dqx_heal.model.steps import Compose, Pick

Node = tuple[int, ...]
Part = str | Pick
Edge = tuple[float, Node, str | list[picks.Candidate]]
ByTexts = dict[Texts, list[picks.Candidate]]
Reach = dict[Node, float]
Edges = dict[Node, list[Edge]]
MAX_PARTS, MAX_CONSTANT, MAX_NODES, MAX_RIVALS = 16, 100, 600, 4


@dataclass(frozen=True)
class Compositions:
    cost: float  # of the cheapest
    before: Steps  # prepare the value
    start_cost: float
    edges: dict[Node, list[tuple[float, Node, Part]]]  # in the order of writing

    def outcomes(self, value: str) -> list[Outcome]:
        """The cheapest few results that differ, each by its cheapest way."""
        [value] = run_all(self.before, [value])
        ways: dict[Node, dict[str, tuple[float, tuple[Part, ...]]]] = {min(self.edges): {"": (self.start_cost, ())}}
        for node, edges in self.edges.items():
            best = sorted(ways.get(node, {}).items(), key=lambda way: way[1][0])[:MAX_RIVALS]
            for cost, end, part in edges if best else ():
                text = part if isinstance(part, str) else part.text(value)
                for written, (so_far, parts) in best if text else ():
                    known = ways.setdefault(end, {})
                    if so_far + cost < known.get(f"{written}{text}", (math.inf,))[0]:
                        known[f"{written}{text}"] = so_far + cost, (*parts, part)
        return [  # `best` is now that of the last node
            Outcome(cost, result, (*self.before, Compose.model_construct(parts=parts)))
            for result, (cost, parts) in best
            if len(parts) <= MAX_PARTS and any(isinstance(part, Pick) for part in parts)
        ]


def compositions(
    before: Steps, cost: float, befores: Texts, afters: Texts, slack: float, best: float
) -> Compositions | None:
    """The ways that cost at most `slack` more than the cheapest, which may be `best`, found some other way."""
    found = picks.candidates(run_all(before, befores), afters)
    reach, edges = _explored(befores, afters, found, slack, best + slack - cost)
    end = tuple(map(len, afters))
    if end not in reach:
        return None
    rest = {end: 0.0}
    for node in sorted(set(edges) - {end}, reverse=True):
        rest[node] = min((price + rest.get(to, math.inf) for price, to, _ in edges[node]), default=math.inf)
    kept: dict[Node, list[tuple[float, Node, Part]]] = {}
    for node in sorted(edges):
        spare = {to: reach[end] + slack - reach[node] - rest.get(to, math.inf) for _, to, _ in edges[node]}
        kept[node] = [edge for price, to, part in edges[node] for edge in _affordable(price, to, part, spare[to])]
    return Compositions(cost + reach[end], before, cost, {node: own for node, own in kept.items() if own} | {end: []})


def _affordable(
    price: float, to: Node, part: str | list[picks.Candidate], spare: float
) -> list[tuple[float, Node, Part]]:
    if isinstance(part, str):
        return [(price, to, part)] if price <= spare else []
    return [(one.cost, to, Pick.model_construct(**one.arguments)) for one in part if one.cost <= spare]


def _explored(befores: Texts, afters: Texts, found: ByTexts, slack: float, ceiling: float) -> tuple[Reach, Edges]:
    """Cheapest first, until no way can be among the simplest."""
    by_initials: dict[Texts, ByTexts] = {}
    for texts, alike in found.items():
        by_initials.setdefault(tuple(text[0] for text in texts), {})[texts] = alike
    reach: Reach = {}
    edges: Edges = {}
    frontier: list[tuple[float, Node]] = [(0.0, (0,) * len(afters))]
    while frontier and len(reach) < MAX_NODES and frontier[0][0] <= ceiling:
        cost, node = heapq.heappop(frontier)
        if node not in reach:
            reach[node], edges[node] = cost, list(_edges(node, by_initials, befores, afters))
            ceiling = min(ceiling, cost + slack) if node == tuple(map(len, afters)) else ceiling
            for price, to, _ in edges[node]:
                heapq.heappush(frontier, (cost + price, to))
    return reach, edges


def _edges(node: Node, by_initials: dict[Texts, ByTexts], befores: Texts, afters: Texts) -> Iterator[Edge]:
    rests = [after[place:] for after, place in zip(afters, node, strict=True)]
    for texts, alike in by_initials.get(tuple(rest[:1] for rest in rests), {}).items():
        if all(map(str.startswith, rests, texts)):
            yield alike[0].cost, tuple(place + len(text) for place, text in zip(node, texts, strict=True)), alike
    shared = commonprefix(rests)[:MAX_CONSTANT]  # noqa: RUF071 (these are no paths)
    for length in range(1, len(shared) + 1):
        text = shared[:length]
        if len(set(afters)) == 1 and text[-1].isalnum():  # one answer cannot show that a word is constant
            return
        yield _constant_cost(text, befores), tuple(place + length for place in node), text


def _constant_cost(text: str, befores: Texts) -> float:
    """Marks are cheap. Letters and digits are dear, the more so if every value has them to take."""
    said = "".join(filter(str.isalnum, text))
    in_values = bool(said) and all(text.strip().casefold() in before.casefold() for before in befores)
    return 0.2 + 0.05 * len(text) + min(sum(1.2 if c.isdigit() else 0.6 for c in said), 4) + 1.5 * in_values
