"""Suggests known values that are a few edits away, or that have the same letters in another order."""

import math
from collections.abc import Iterator

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dqx_heal.judgement.rank.text_model import ALPHABET
from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import edit_distance, folded, sorted_letters
from dqx_heal.judgement.thresholds import MIN_PEERS
from dqx_heal.values.numbers import as_number

_MAX_GUESSES = 3


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    if as_number(value) is not None and not column.good.is_code:
        return  # among quantities, a near miss is chance
    if column.signature.describes_form and not column.signature.allowed and column.cached(_never_repeats):
        return  # where each row has a value of its own, such as an email address, another row's is no candidate
    spellings, by_letters = column.cached(_index_known_values)
    closest = process.extract(
        folded(value), spellings, scorer=OSA.distance, limit=_MAX_GUESSES, score_cutoff=_most_edits(value)
    )
    candidates = [*(column.known[index] for _, _, index in closest), by_letters.get(sorted_letters(value))]
    if not column.signature.allowed and any(map(str.isalpha, value)):
        candidates.append(column.witnesses.typos.nearest(value))  # it keeps the value's own numbers
    for candidate in dict.fromkeys(filter(None, candidates)):
        yield from compare(value, candidate)


def compare(value: str, candidate: str) -> Iterator[Guess]:
    """Yield a guess for each way in which the value could be the candidate mistyped: by edits, or shuffled.

    A mistake that is one of n possible ones costs log(n), to the base ALPHABET. So a cost of 1 is as unlikely as one
    given character typed at random. `shiped` for `shipped` is one of 2 * 7 * 30 edits, and costs 1.8.
    """
    edits = edit_distance(value, candidate)
    if edits <= _most_edits(value):
        ways_to_err = 2 * len(candidate) * ALPHABET  # any character, put in or written over, at any place
        yield Guess(candidate, "near_spelling", cost=edits * math.log(ways_to_err, ALPHABET))
    if edits > 1 and sorted_letters(value) == sorted_letters(candidate):
        yield Guess(candidate, "shuffled", cost=math.lgamma(len(candidate) + 1) / math.log(ALPHABET))  # log(n!)


def _never_repeats(column: FlaggedColumn) -> bool:
    return len(column.good.counts) == column.good.counts.total() >= MIN_PEERS


def _most_edits(value: str) -> int:
    return (len(value) + 1) // 3  # about one for every three characters


def _index_known_values(column: FlaggedColumn) -> tuple[list[str], dict[str, str]]:
    """Return the known values without case, and the first known value for each set of letters."""
    return [folded(value) for value in column.known], {sorted_letters(value): value for value in reversed(column.known)}
