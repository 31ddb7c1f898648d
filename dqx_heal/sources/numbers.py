"""Numbers as people save them. Whether `1.500` is fifteen hundred is for its whole column to say."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

IN_DOUBT = ""  # no type takes it, so the row waits
_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-"), 0x2019: ord("'")}
_GROUPED = r"[1-9]\d{{0,2}}(?P<by>[{0} '])\d{{3}}(?:(?P=by)\d{{3}})*|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,)"
_NUMBER = r"(?P<sign>[-+]?)(?P<whole>\d+|{0})(?:[{1}](?P<fraction>\d+))?(?P<exponent>[eE][-+]?\d{{1,3}})?"
_BY_MARK = {mark: re.compile(_NUMBER.format(_GROUPED.format(other), mark)) for mark, other in (".,", ",.")}


def in_ascii(text: str) -> str:
    """With ordinary digits, signs and spaces for full-width, typographic and other scripts' ones."""
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text.translate(_ASCII))
    return " ".join(text.split())


def readings(text: str) -> dict[str, str]:
    """The plain spelling of the number, by each decimal mark under which it is one."""
    found = {}
    for mark, pattern in _BY_MARK.items():
        if (m := pattern.fullmatch(text)) and mark not in m["whole"]:
            fraction = f".{m['fraction']}" if m["fraction"] else ""
            found[mark] = m["sign"] + re.sub(r"\D", "", m["whole"]) + fraction + (m["exponent"] or "")
    return found


def evidence(text: str) -> list[str]:
    """The decimal mark that this value proves, and the same twice if it also proves grouping by the other mark."""
    text = in_ascii(text) if len(text) < 100 else ""
    if len(found := readings(text)) != 1:
        return []
    [mark] = found
    return [mark, mark * 2] if {".": ",", ",": "."}[mark] in text else [mark]


@dataclass(frozen=True)
class NumberConvention:
    """`own` counts the evidence of the column, and `file` that of all its file's number columns.

    With `native`, the format has numbers of its own, whose text always has a decimal point.
    """

    own: Counter[str]
    file: Counter[str]
    whole: bool
    native: bool

    def read(self, text: str) -> str | None:
        """The plain spelling, IN_DOUBT, or None to leave the text to the cast."""
        text = in_ascii(text) if len(text) < 100 else ""
        found = readings(text)
        if len(set(found.values())) > 1:
            number = self._either(text, found)
        elif len(found) == 1 and "," in text:
            [(mark, only)] = found.items()
            number = only if self._mark(self.own) == mark else None
        else:
            number = next(iter(found.values()), None)
        return _as_whole(number) if number and self.whole else number

    @staticmethod
    def _mark(seen: Counter[str]) -> str | None:
        return None if bool(seen["."]) == bool(seen[","]) else "." if seen["."] else ","

    def _either(self, text: str, found: dict[str, str]) -> str | None:
        """Of `1.500` or `1,500`. It is taken as grouped only where other values can be nothing else."""
        decided = bool(self.own["."] or self.own[","])
        seen = self.own if decided else self.file
        mark = self._mark(seen)
        if mark and mark in text:
            return found[mark] if decided or mark == "." else None
        if mark and seen[mark * 2] and (decided or self.whole) and not (self.native and "." in text):
            return found[mark]
        commas_count = seen[","] and 10 * seen[","] >= seen["."] and (decided or not self.native)
        return IN_DOUBT if commas_count and "." in text else None


def _as_whole(number: str) -> str | None:
    """`12.0` is 12. An exponent that stands for digits which are not written gives no whole number."""
    value = Decimal(number)
    return str(int(value)) if int(value.as_tuple().exponent) <= 0 and value == int(value) else None
