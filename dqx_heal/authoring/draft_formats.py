"""Finds a regular expression for the few forms that most of a column's values have.

`INV-0042` has the *tokens* `INV`, `-` and `0042`. Its *form* has a character class in place of each run of digits or
letters, except for a word that many values have. So a column of such values gets `^INV-\\d{4}$`.
"""

import re
from collections import Counter

MAX_FORMS = 4
MAX_TOKENS = 12
MIN_FORM_SHARE = 0.03
FIXED_WORD_SHARE = 0.2  # a word that so many values have is part of the form, as in `12 kg`
FIXED_LENGTH_SHARE = 0.98
MIN_SHARE_WITH_DIGITS = 0.25

_TOKEN = re.compile(r"[0-9]+|[A-Za-z]+|.", re.DOTALL)
_DIGITS = r"\d"
_RUNS = (_DIGITS, "[A-Z]", "[a-z]", "[A-Za-z]")

Tokens = tuple[str, ...]


def find_format(counts: Counter[str]) -> str | None:
    """Return a regex for values such as `INV-0042`, or None. Text without digits has one only if it is a short code."""
    tokenised = Counter[Tokens]()
    words = Counter[str]()
    for value, rows in counts.items():
        tokens = tuple(_TOKEN.findall(value[:200]))
        tokenised[tokens] += rows
        words.update(dict.fromkeys(filter(str.isalpha, tokens), rows))
    fixed_words = {word for word, rows in words.items() if rows >= FIXED_WORD_SHARE * counts.total()}

    by_form: dict[Tokens, Counter[Tokens]] = {}
    for tokens, rows in tokenised.items():
        form = tuple(_class_of(token, fixed_words) for token in tokens)
        by_form.setdefault(form, Counter())[tokens] = rows
    sizes = Counter({form: values.total() for form, values in by_form.items() if len(form) <= MAX_TOKENS})
    usual = [form for form, rows in sizes.most_common() if rows >= MIN_FORM_SHARE * counts.total()]
    if not 0 < len(usual) <= MAX_FORMS:
        return None

    pattern = "|".join(_pattern(form, by_form[form]) for form in usual)
    has_digits = sum(sizes[form] for form in usual if _DIGITS in form) >= MIN_SHARE_WITH_DIGITS * counts.total()
    is_a_short_code = re.fullmatch(r"\[A-Z]\{\d}", pattern)  # such as [A-Z]{3}
    if not has_digits and not is_a_short_code:
        return None
    return f"^{pattern}$" if len(usual) == 1 else f"^({pattern})$"


def _class_of(token: str, fixed_words: set[str]) -> str:
    if token.isascii() and token.isdigit():
        return _DIGITS
    if token in fixed_words or not (token.isascii() and token.isalpha()):
        return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", token)
    if token.isupper():
        return "[A-Z]"
    return "[a-z]" if token.islower() else "[A-Za-z]"


def _pattern(form: Tokens, values: Counter[Tokens]) -> str:
    """Write a form as a regex. A run of digits or letters gets a fixed length only if nearly all values have it."""
    pattern = ""
    for index, part in enumerate(form):
        pattern += part
        if part in _RUNS:
            lengths = Counter[int]()
            for tokens, rows in values.items():
                lengths[len(tokens[index])] += rows
            [(length, rows)] = lengths.most_common(1)
            is_fixed = length > 1 and rows >= FIXED_LENGTH_SHARE * values.total()  # one digit may be a count that grows
            pattern += f"{{{length}}}" if is_fixed else "+"
    return pattern
