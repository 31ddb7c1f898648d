"""Learns how to build people's answers (`afters`) from the original values (`befores`).

"Doe, Jane" to "Jane Doe" is word 2, the constant " ", and word 1. A `Pick` takes one such part of the original.

All ways to build the answers form a graph. A node says how many characters of each answer are written so far, and an
edge writes one more part in all of them. For the answers "Jane Doe" and "Al Roe", one path is:

    (0, 0) --word 2--> (4, 2) --" "--> (5, 3) --word 1--> (8, 6)

A path from the first node to the last is a program. Its *cost*, the sum over its edges, says how complex it is.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import NamedTuple

from dqx_heal.judgement.by_example.picks import PicksByTexts, PossiblePick, find_picks
from dqx_heal.judgement.by_example.programs import Prediction, Steps, Texts, run_all
from dqx_heal.model.steps import Compose, Pick

MAX_PARTS = 16
MAX_CONSTANT_LENGTH = 100
MAX_NODES = 600
MAX_PATHS_PER_NODE = 4

# What a constant text adds to a program's cost. They were set on the tasks in the benchmark `by_example`.
CONSTANT_COST = 0.2
CHARACTER_COST = 0.05
DIGIT_COST = 1.2
LETTER_COST = 0.6
MAX_CONTENT_COST = 4
COULD_BE_PICKED_COST = 1.5

Node = tuple[int, ...]  # for each example, how many characters of its answer are written
Part = str | Pick
Edge = tuple[float, Node, Part]  # its cost, the node that it leads to, and what it writes
# While the graph is explored, one edge stands for all the picks that give the same texts, at the cost of the cheapest.
GroupedEdge = tuple[float, Node, str | list[PossiblePick]]


class _Path(NamedTuple):
    cost: float
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Compositions:
    """The graph, cut down to its cheapest paths. It stands for many programs at once."""

    cost: float  # of the cheapest
    preparation: Steps  # steps, such as a trim, that run on the value before its parts are picked
    preparation_cost: float
    edges: dict[Node, list[Edge]]  # in the order of writing

    def predict(self, value: str) -> list[Prediction]:
        """Return the cheapest few results that differ, each by its cheapest path."""
        [value] = run_all(self.preparation, [value])
        start, end = min(self.edges), max(self.edges)
        # For each node: the texts that can be written on the way to it, each with its cheapest path.
        paths = {start: {"": _Path(self.preparation_cost, ())}}
        for node, edges in self.edges.items():
            cheapest = _cheapest_few(paths.get(node, {}))
            if not cheapest:
                continue
            for cost, next_node, part in edges:
                text = part if isinstance(part, str) else part.text(value)
                if not text:
                    continue
                known = paths.setdefault(next_node, {})
                for written, path in cheapest:
                    longer = written + text
                    if longer not in known or path.cost + cost < known[longer].cost:
                        known[longer] = _Path(path.cost + cost, (*path.parts, part))
        return [
            Prediction(cost, result, (*self.preparation, Compose.model_construct(parts=parts)))
            for result, (cost, parts) in _cheapest_few(paths.get(end, {}))
            if len(parts) <= MAX_PARTS and any(isinstance(part, Pick) for part in parts)
        ]


def _cheapest_few(paths_by_text: dict[str, _Path]) -> list[tuple[str, _Path]]:
    return sorted(paths_by_text.items(), key=lambda item: item[1].cost)[:MAX_PATHS_PER_NODE]


def find_compositions(
    preparation: Steps, preparation_cost: float, befores: Texts, afters: Texts, slack: float, best_cost: float
) -> Compositions | None:
    """Return the paths that cost at most `slack` more than the cheapest, or None if there are none.

    `best_cost` is that of the cheapest program known so far. The search stops at `slack` above it.
    """
    picks = find_picks(run_all(preparation, befores), afters)
    from_start, edges = _explore(befores, afters, picks, slack, max_cost=best_cost + slack - preparation_cost)
    end = tuple(map(len, afters))
    if end not in from_start:
        return None

    to_end = {end: 0.0}  # the cost of the cheapest way on from each node
    for node in sorted(set(edges) - {end}, reverse=True):
        costs = (cost + to_end.get(next_node, math.inf) for cost, next_node, _ in edges[node])
        to_end[node] = min(costs, default=math.inf)

    kept: dict[Node, list[Edge]] = {}  # the edges on some path within `slack` of the cheapest
    for node in sorted(edges):
        for edge in edges[node]:
            _, next_node, _ = edge
            # The most that this edge may cost, given the cheapest ways to it and on from it.
            budget = from_start[end] + slack - from_start[node] - to_end.get(next_node, math.inf)
            if affordable := _ungroup(edge, budget):
                kept.setdefault(node, []).extend(affordable)
    return Compositions(preparation_cost + from_start[end], preparation, preparation_cost, kept | {end: []})


def _ungroup(edge: GroupedEdge, budget: float) -> list[Edge]:
    """Return one edge for the constant text, or for each pick, that costs no more than `budget`."""
    cost, next_node, part = edge
    if isinstance(part, str):
        return [(cost, next_node, part)] if cost <= budget else []
    return [(pick.cost, next_node, Pick.model_construct(**pick.arguments)) for pick in part if pick.cost <= budget]


def _explore(
    befores: Texts, afters: Texts, picks: PicksByTexts, slack: float, max_cost: float
) -> tuple[dict[Node, float], dict[Node, list[GroupedEdge]]]:
    """Return the cost of reaching each node, and its edges. This is Dijkstra's algorithm, stopped at `max_cost`."""
    picks_by_first_characters: dict[Texts, PicksByTexts] = {}
    for texts, same_picks in picks.items():
        picks_by_first_characters.setdefault(tuple(text[0] for text in texts), {})[texts] = same_picks
    end = tuple(map(len, afters))
    from_start: dict[Node, float] = {}
    edges: dict[Node, list[GroupedEdge]] = {}
    frontier: list[tuple[float, Node]] = [(0.0, (0,) * len(afters))]
    while frontier and len(from_start) < MAX_NODES and frontier[0][0] <= max_cost:
        cost, node = heapq.heappop(frontier)
        if node in from_start:
            continue
        from_start[node] = cost
        edges[node] = list(_edges_from(node, picks_by_first_characters, befores, afters))
        if node == end:
            max_cost = min(max_cost, cost + slack)
        for edge_cost, next_node, _ in edges[node]:
            heapq.heappush(frontier, (cost + edge_cost, next_node))
    return from_start, edges


def _edges_from(
    node: Node, picks_by_first_characters: dict[Texts, PicksByTexts], befores: Texts, afters: Texts
) -> Iterator[GroupedEdge]:
    """Yield the picks, and then the constant texts, with which every answer goes on from this node."""
    unwritten = [after[offset:] for after, offset in zip(afters, node, strict=True)]
    for texts, same_picks in picks_by_first_characters.get(tuple(rest[:1] for rest in unwritten), {}).items():
        if all(map(str.startswith, unwritten, texts)):
            next_node = tuple(offset + len(text) for offset, text in zip(node, texts, strict=True))
            yield same_picks[0].cost, next_node, same_picks
    shared = commonprefix(unwritten)[:MAX_CONSTANT_LENGTH]  # noqa: RUF071 (these are no paths)
    for length in range(1, len(shared) + 1):
        text = shared[:length]
        if len(set(afters)) == 1 and text[-1].isalnum():  # one answer cannot show that a word is constant
            return
        yield _constant_cost(text, befores), tuple(offset + length for offset in node), text


def _constant_cost(text: str, befores: Texts) -> float:
    """Return the cost of a constant. Letters and digits cost most, above all if every value has them to pick."""
    alphanumerics = "".join(filter(str.isalnum, text))
    content_cost = min(sum(DIGIT_COST if each.isdigit() else LETTER_COST for each in alphanumerics), MAX_CONTENT_COST)
    is_in_values = bool(alphanumerics) and all(text.strip().casefold() in before.casefold() for before in befores)
    return CONSTANT_COST + CHARACTER_COST * len(text) + content_cost + COULD_BE_PICKED_COST * is_in_values
