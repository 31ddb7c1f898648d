"""Respells a value by reference data (ISO codes, phone numbers, encodings) that fits the column: `U.K.` is `GB`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import ftfy

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.knowledge import identifiers, registers
from dqx_heal.judgement.sample import GoodValues
from dqx_heal.judgement.texts import tidy
from dqx_heal.judgement.thresholds import MIN_VALUES_IF_UNNAMED
from dqx_heal.judgement.witnesses.date_formats import DateFormat
from dqx_heal.judgement.witnesses.verdict import Verdict
from dqx_heal.model.date_patterns import format_date
from dqx_heal.model.reasons import value_evidence as evidence
from dqx_heal.values.dates import UNMISTAKABLE, date_readings
from dqx_heal.values.missing import is_missing_marker

_DATE_IN_ENGLISH = "d MMMM yyyy"
_MAX_WRONG_DECODINGS = 2


class Respelling(NamedTuple):
    text: str
    verdict: Verdict


class Libraries:
    """Respells the values of one column. Its good and allowed values show which reference data fits it."""

    def __init__(self, column: str, good: GoodValues, allowed: Collection[str], dates: DateFormat) -> None:
        self.column = column
        self.dates = dates
        self.counts = good.counts + Counter(allowed)
        self.respell = cache(self._respell)

    @cached_property
    def spellings(self) -> list[registers.Spelling]:
        """Return the standard spellings that explain the column, such as the two-letter codes of countries."""
        return registers.spellings_of_column(self.column, self.counts)

    def mapping(self, values: Iterable[str]) -> dict[str, str | None]:
        return {value: respelling.text for value in values if (respelling := self.respell(value))}

    def verdict(self, before: str, after: str) -> Verdict | None:
        respelling = self.respell(before)
        return respelling.verdict if respelling and respelling.text == after else None

    def _respell(self, value: str) -> Respelling | None:
        """Return the value as this column would write it, if a library knows it."""
        if is_missing_marker(value):
            return None
        text = tidy(value)
        respelling = (
            self._decode(value) or self._look_up(text) or self._format_identifier(text) or self._read_date(text)
        )
        return respelling if respelling and respelling.text != text else None

    def _decode(self, value: str) -> Respelling | None:
        """Mend a wrong encoding, if no byte is guessed and the result is in an alphabet that the column has."""
        mended = value if value.isascii() else ftfy.fix_encoding(value)
        if mended == value:
            return None
        undamaged = [character for character in value if character in mended]
        expected_alphabets = (self._alphabets | _alphabets_of(undamaged)) or {"LATIN"}
        if _alphabets_of(mended).issubset(expected_alphabets) and _is_wrong_decoding(value, mended):
            return Respelling(mended, Verdict.lossless(evidence.WrongEncoding(), covers_unsampled=False))
        return None

    @cached_property
    def _alphabets(self) -> set[str]:
        return _alphabets_of("".join(self.counts))

    def _look_up(self, value: str) -> Respelling | None:
        if any(spelling.explains(value) for spelling in self.spellings):
            return None  # it is spelt rightly, or differs in letter case, which another witness judges
        texts = [spelling.text_for(value) for spelling in self.spellings]
        results = set(filter(None, texts))
        # Lists of one kind, such as the states of two countries, have the same `hints`.
        fits_several_kinds = len({spelling.register.hints for spelling in self.spellings}) > 1
        if len(results) != 1 or (fits_several_kinds and not all(texts)):
            return None  # those that know the value must agree. If they are of several kinds, all must know it
        result = results.pop()
        if self._may_abbreviate_another(value, result):
            return None
        spelling = self.spellings[texts.index(result)]
        explained = sum(count for text, count in self.counts.items() if spelling.explains(text))
        reason = evidence.StandardName(things=spelling.register.title)
        return Respelling(
            result, Verdict.measured(reason, Trials(explained, self.counts.total()), covers_unsampled=False)
        )

    def _may_abbreviate_another(self, value: str, result: str) -> bool:
        """Tell whether the value may mean another currency: `C$` is Nicaragua's own sign, and Canada's abroad."""
        if not (match := re.fullmatch(r"([A-Za-z]+)[^\w\s.]", value)):
            return False
        letters = match[1].casefold()  # the `c` of `C$`, with which `CAD` begins
        fits_another_code = any(code != result and code.casefold().startswith(letters) for code in self.counts)
        return result not in self.counts or fits_another_code

    @cached_property
    def _scheme(self) -> tuple[identifiers.Scheme, Trials] | None:
        return identifiers.scheme_of(list(self.counts)) if len(self.counts) >= MIN_VALUES_IF_UNNAMED else None

    def _format_identifier(self, value: str) -> Respelling | None:
        if not self._scheme:
            return None
        scheme, trials = self._scheme
        verdict = Verdict.measured(evidence.StandardName(things=scheme.title), trials, covers_unsampled=False)
        return Respelling(result, verdict) if (result := scheme.write(value)) else None

    def _read_date(self, value: str) -> Respelling | None:
        """Read a date in words that no step can, such as `Wed, 3. März 2021`."""
        reading = date_readings(value).get(UNMISTAKABLE)
        if not reading or not self.dates.column_format:
            return None
        a_step_reads_it = bool(reading.pattern)
        has_time_of_day = ":" in value
        if a_step_reads_it or has_time_of_day or reading.guesses_century:
            return None
        result = format_date(reading.moment, self.dates.column_format)
        verdict = self.dates.verdict(format_date(reading.moment, _DATE_IN_ENGLISH), result, [_DATE_IN_ENGLISH])
        return Respelling(result, replace(verdict, covers_unsampled=False)) if verdict else None


def _is_wrong_decoding(value: str, mended: str) -> bool:
    """Tell whether misreading `mended` gives exactly the value, so that no byte was guessed.

    `é` in UTF-8, read as Windows-1252 or Latin-1, gives `Ã©`. If that happens twice, it gives `ÃƒÂ©`.
    """
    misread = mended
    for _ in range(_MAX_WRONG_DECODINGS):
        data = misread.encode()
        misread = data.decode("sloppy-windows-1252")
        if value in (misread, data.decode("latin-1")):
            return True
    return False


def _alphabets_of(characters: Iterable[str]) -> set[str]:
    """Return the first words of the letters' Unicode names, such as LATIN or ARABIC."""
    return {unicodedata.name(letter, "?").split()[0] for letter in set(characters) if letter.isalpha()}
