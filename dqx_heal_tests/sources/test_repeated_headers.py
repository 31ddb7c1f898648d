"""Which lines below a header start a new table, and which refuse the file."""

import pytest

from dqx_heal.errors import SourceError
from dqx_heal.sources.lines import Line
from dqx_heal.sources.repeated_headers import RepeatedHeaders


def starts_new_table(header: str, line: str, follows_a_gap: bool = False) -> bool:
    names = header.split(",")
    above = [Line(2, ["1", "10", "12"][: len(names)])]
    return RepeatedHeaders(names).starts_new_table(Line(3, line.split(","), follows_a_gap), above, names)


@pytest.mark.parametrize(
    ("header", "line", "expected"),
    [
        ("id,net,gross", "id,net,gross", True),
        ("id,net,gross", "gross,id,net,tax", True),
        ("id,net,gross", "2,net,24", False),
        (",city", ",city", True),
        (",city", ",city,zip", True),
        (",city", "7,city", False),
    ],
)
def test_the_header_again_starts_a_new_table(header: str, line: str, expected: bool) -> None:
    assert starts_new_table(header, line) is expected


@pytest.mark.parametrize(("line", "lacking"), [("id,net", "gross"), ("nr,gross,net", "id"), ("id,tax", "net, gross")])
def test_a_header_that_lacks_columns_refuses_the_file(line: str, lacking: str) -> None:
    with pytest.raises(SourceError, match=f"second header, without {lacking}\\."):
        starts_new_table("id,net,gross", line)


def test_a_summary_after_an_empty_line_does_not_refuse_the_file() -> None:
    assert not starts_new_table("id,net,gross", "net,gross", follows_a_gap=True)
