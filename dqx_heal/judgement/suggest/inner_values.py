"""Suggests a value that stands inside the cell: in brackets or quotes, after a label, or beside a remark.

In `5 (est.)`, the *part* is `5`, and the *rest* is dropped. A guess costs 1 for each character of the rest, but only 1
in all for enclosing brackets or a usual remark. Where a rule lists the allowed values, its `fit` is the part's share of
the cell's words that belong to such values: 1 for `tea (loose)`, but 1/2 for `tea or coffee`.
"""

import re
from collections import Counter
from collections.abc import Iterator

from dqx_heal.judgement.suggest.abbreviations import count_known_words
from dqx_heal.judgement.suggest.guess import FlaggedColumn, Guess
from dqx_heal.judgement.texts import folded, tidy
from dqx_heal.model.reasons.suggested import StandsInsideCell
from dqx_heal.model.shapes import exact_shape

_WRAPPED = re.compile(r"""=?(?:\[(.+)\]|\((.+)\)|\{(.+)\}|<(.+)>|"(.+)"|'(.+)'|“(.+)”)[.,;:]?""")
_TOKEN = re.compile(r"[^\W_]+")  # a run of letters and digits
_CHUNK = re.compile(r"""[^\s<>()\[\]",;]*[^\W_]""")  # may have inner punctuation, as `ann@shop.com` has
_INSIDE_A_NUMBER = re.compile(r"(?<=\d[.,':])\d|(?<=\d)[.,':]\d")  # on either side of the mark in `1.5` or `1:30`
_MAX_TOKENS = 60  # of the cell
_MAX_TOKENS_OF_VALUE = 6
_MAX_GUESSES = 6
_USUAL_REMARK = 3  # a remark is usual if it stands beside so many distinct flagged values


def suggest(value: str, column: FlaggedColumn) -> Iterator[Guess]:
    text = tidy(value)
    if wrapped := _WRAPPED.fullmatch(text):
        inside = wrapped[wrapped.lastindex or 0]  # the one group that matched
        yield Guess(inside.strip(), "unwrapped", cost=1, why=StandsInsideCell())
    value_of_part = dict([*_find_token_runs(text, column), *_find_punctuated_chunks(text, column)])
    for part in sorted(value_of_part, key=len, reverse=True)[:_MAX_GUESSES]:
        rest = text.replace(part, "")
        is_set_apart = rest != rest.strip()  # a space stood between the part and the rest
        is_usual_remark = is_set_apart and column.cached(_count_remarks)[rest.strip()] >= _USUAL_REMARK
        cost = 1 if is_usual_remark else len(rest)
        words = len(_TOKEN.findall(part))
        fit = words / (words + count_known_words(rest, column)) if column.signature.allowed else 1
        yield Guess(value_of_part[part], "inner_value", cost, StandsInsideCell(), fit)


def _count_remarks(column: FlaggedColumn) -> Counter[str]:
    """Count the texts that follow the first word, or precede the last, in flagged values: `(est.)` in `5 (est.)`."""
    values = list(map(tidy, column.sample.flagged_counts(column.name)))
    return Counter([*(value.partition(" ")[2] for value in values), *(value.rpartition(" ")[0] for value in values)])


def _find_token_runs(text: str, column: FlaggedColumn) -> Iterator[tuple[str, str]]:
    """Yield each run of tokens that is a known value, or a number or code laid out like a good one, with that value."""
    known, lengths = column.cached(_index_known_values)
    tokens = list(_TOKEN.finditer(text))[:_MAX_TOKENS]
    for length in lengths:
        for first, last in zip(tokens, tokens[length - 1 :], strict=False):
            if any(_INSIDE_A_NUMBER.match(text, edge) for edge in (first.start(), last.end())):
                continue
            part = text[first.start() : last.end()]
            if folded(part) in known:
                yield part, known[folded(part)]
            elif column.signature.describes_form and not column.signature.allowed and _is_code_like(part, column):
                yield part, part


def _find_punctuated_chunks(text: str, column: FlaggedColumn) -> Iterator[tuple[str, str]]:
    """Yield each chunk that has the punctuation of all good values, as part and value: `a@b.nl` in `Ann <a@b.nl>`."""
    if column.signature.describes_form and (signs := column.cached(_find_shared_punctuation)):
        chunks = (match[0] for match in _CHUNK.finditer(text))
        yield from ((chunk, chunk) for chunk in chunks if chunk != text and signs.issubset(chunk))


def _find_shared_punctuation(column: FlaggedColumn) -> set[str]:
    """Return the punctuation that every value of a free-form column has, as email addresses have `@` and a point."""
    if column.signature.allowed or column.good.numbers or column.good.is_code or not column.known:
        return set()
    return set.intersection(*(set(_TOKEN.sub("", value)) for value in column.known))


def _is_code_like(part: str, column: FlaggedColumn) -> bool:
    return any(map(str.isdigit, part)) and exact_shape(part) in column.good.exact_shapes


def _index_known_values(column: FlaggedColumn) -> tuple[dict[str, str], list[int]]:
    """Return the known values by their folded spelling, and the numbers of tokens that they have."""
    lengths = Counter(len(_TOKEN.findall(value)) for value in column.known)
    known = {folded(value): value for value in reversed(column.known)}  # of two that fold alike, the first wins
    return known, [length for length in lengths if 0 < length <= _MAX_TOKENS_OF_VALUE]
