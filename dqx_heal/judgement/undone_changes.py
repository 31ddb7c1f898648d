"""Recognises a change that a person has undone, whatever makes it the next time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from dqx_heal.judgement.texts import folded, tidy
from dqx_heal.model.fix import CellChange, Fix
from dqx_heal.values.missing import is_missing_marker


def one_of_each_kind(changes: Iterable[CellChange]) -> list[CellChange]:
    """Return one example of each kind of change: `€5` to `5` stands for `€12` to `12` too."""
    return list({_kind_of(*change): change for change in changes if change[1] != change[2]}.values())


def _kind_of(column: str, before: str | None, after: str | None) -> tuple[object, ...]:
    """Changes are of one kind if they differ only in their numbers, or if both fill a missing value."""
    if not before or is_missing_marker(before):
        return column, after is None
    return column, tidy(before) == after, *(re.sub(r"\d+", "9", text) for text in (folded(before), after or ""))


def removed_characters(before: str | None, after: str | None) -> Counter[str]:
    """Count the characters that a change takes out of a value, apart from spaces and zeros, which mean nothing."""
    removed = Counter(before or "") - Counter(after or "")
    return Counter({character: count for character, count in removed.items() if character not in " 0"})


class UndoneChanges:
    """The changes that refused fixes made row by row. Such a fix has no steps that could be tried on a new value."""

    def __init__(self, refused: Sequence[Fix]) -> None:
        self._by_kind = {_kind_of(*change): fix.id for fix in refused for change in fix.examples}
        self._dropped_by_column: dict[str, dict[str, str]] = defaultdict(dict)  # text cut from a number: fix id
        for fix in refused:
            for column, before, after in fix.examples:
                dropped = "".join(sorted(removed_characters(before, after).elements()))
                if dropped and re.search(r"\d", after or "") and not re.search(r"\d", dropped):
                    self._dropped_by_column[column][dropped] = fix.id

    def find_fix(self, column: str, before: str | None, after: str | None) -> str | None:
        """Return the id of a fix that made a change of this kind, or took the same text away from a number."""
        if not self._by_kind:
            return None
        removed = removed_characters(before, after)
        dropping_the_same = (fix for text, fix in self._dropped_by_column[column].items() if Counter(text) <= removed)
        return self._by_kind.get(_kind_of(column, before, after)) or next(dropping_the_same, None)
