"""SQL that finds the rows with a repeated value, in little memory."""


def rows_that_may_repeat(column: str, where: str) -> str:
    """Return a subquery over `{table}`: the rows that match `where`, and may share `column` with another that does.

    It compares 64-bit hashes, which take half the memory of grouping the values. Two values can have one hash, so the
    caller must still group the few rows that are left.
    """
    hashed = f"xxhash64({column})"
    repeated = f"SELECT {hashed} FROM {{table}} counted WHERE {where} GROUP BY 1 HAVING count(*) > 1"
    return f"(SELECT * FROM {{table}} matching WHERE ({where}) AND {hashed} IN ({repeated})) repeating"
