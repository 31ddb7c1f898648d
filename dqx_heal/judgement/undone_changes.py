"""Recognises a change that a person has undone, so that no other fix makes it again.

Say `12 kg` to `12` was undone. Then `34 kg` to `34` is recognised as a change of the same kind, and `ca. 7 kg` to `7`
because it takes the same characters away from a number.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from dqx_heal.judgement.texts import folded, tidy
from dqx_heal.model.fix import CellChange, Fix
from dqx_heal.values.missing import is_missing_marker


def one_of_each_kind(changes: Iterable[CellChange]) -> list[CellChange]:
    """Return one example of each kind of change: `€5` to `5` stands for `€12` to `12` too."""
    real_changes = ((column, before, after) for column, before, after in changes if before != after)
    return list({_kind_of(*change): change for change in real_changes}.values())


def _kind_of(column: str, before: str | None, after: str | None) -> tuple[object, ...]:
    """Return a value that is equal for changes that differ only in their numbers, or that both fill a missing cell."""
    if not before or is_missing_marker(before):
        return column, after is None
    only_tidies = tidy(before) == after
    shape_before, shape_after = (re.sub(r"\d+", "9", text) for text in (folded(before), after or ""))
    return column, only_tidies, shape_before, shape_after


def removed_characters(before: str | None, after: str | None) -> Counter[str]:
    """Count the characters that a change takes out of a value, apart from spaces and zeros, which mean nothing."""
    removed = Counter(before or "") - Counter(after or "")
    return Counter({character: count for character, count in removed.items() if character not in " 0"})


class UndoneChanges:
    """The changes that refused fixes made row by row. Such a fix has no steps that could be tried on a new value."""

    def __init__(self, refused: Sequence[Fix]) -> None:
        self._fix_id_by_kind = {_kind_of(*change): fix.id for fix in refused for change in fix.examples}
        # By column, and then by the sorted characters that were taken from a number: "gk" for `12 kg` to `12`.
        self._fix_id_by_dropped: dict[str, dict[str, str]] = defaultdict(dict)
        for fix in refused:
            for column, before, after in fix.examples:
                dropped = "".join(sorted(removed_characters(before, after).elements()))
                if dropped and re.search(r"\d", after or "") and not re.search(r"\d", dropped):
                    self._fix_id_by_dropped[column][dropped] = fix.id

    def find_fix(self, column: str, before: str | None, after: str | None) -> str | None:
        """Return the id of a fix that made a change of this kind, or took the same text away from a number."""
        if not self._fix_id_by_kind:
            return None
        removed = removed_characters(before, after)
        dropping_the_same = (
            fix_id for dropped, fix_id in self._fix_id_by_dropped[column].items() if Counter(dropped) <= removed
        )
        return self._fix_id_by_kind.get(_kind_of(column, before, after)) or next(dropping_the_same, None)
