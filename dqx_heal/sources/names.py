"""Compares column names as people type them."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=10_000)  # every cell near the top of a file is tried as a name, under each separator
def comparable_name(name: str) -> str:
    """Return a name without its letter case and spacing, for comparison: `Order ID` becomes `order_id`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip()).casefold()
