"""Names and texts inside Spark SQL."""

import re


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    """Any text as a Spark SQL literal. All but letters and digits is escaped, so nothing in it is ever syntax."""
    return "'" + re.sub(r"[^\w ]", lambda m: f"\\U{ord(m[0]):08X}", text) + "'"
