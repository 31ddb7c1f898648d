"""CSV files as banks and other programs write them."""

import pytest

from dqx_heal.errors import SourceError
from dqx_heal_tests.sources.sample_files import lines_of, workbook


def test_decimal_commas_below_titles_are_no_separator(tmp_path):
    text = "Konto;4711\nSaldo;90,50\nTag;Text;Betrag\n02.03.2026;Lohn;100,50\n15.03.2026;Miete;-10,00\n"
    lines = lines_of(tmp_path, "a.csv", text, ())[1]
    assert lines == [["02.03.2026", "Lohn", "100,50"], ["15.03.2026", "Miete", "-10,00"]]


def test_the_separator_that_the_file_names_is_used(tmp_path):
    assert lines_of(tmp_path, "a.csv", "sep=^\nid^name\n1^Ann\n")[1] == [["1", "Ann"]]


def test_a_code_that_is_guarded_from_excel_is_read_as_the_code(tmp_path):
    text = 'id,zip\n="001","=""02134"""\n2,="a"&"b"\n'
    assert lines_of(tmp_path, "a.csv", text)[1] == [["001", "02134"], ["2", '="a"&"b"']]


def test_a_first_row_of_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(SourceError, match="row 1 looks like data"):
        lines_of(tmp_path, "a.csv", "03/25/2026,-40.10,Fuel\n03/24/2026,900.00,Pay\n", ())


def test_years_may_name_columns(tmp_path):
    assert lines_of(tmp_path, "a.csv", "2025,2026,shop\n17,20,Ely\n", ())[1] == [["17", "20", "Ely"]]


STATEMENT = "Summary,Sum\nCredits,900\nDebits,-40\n\nDate,Text,Amount\n2026-03-02,Pay,900\n2026-03-15,Fuel,-40\n"


def test_the_table_below_a_summary_is_read(tmp_path):
    lines = lines_of(tmp_path, "a.csv", STATEMENT, ())[1]
    assert lines == [["2026-03-02", "Pay", "900"], ["2026-03-15", "Fuel", "-40"]]


def test_a_summary_above_the_header_is_named(tmp_path):
    notices = lines_of(tmp_path, "a.csv", STATEMENT, ())[0]
    assert notices == ["row 1 starts a table above the header in row 5. It is skipped."]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('id\tname\n1\t"Big" mug\n', '"Big" mug'),
        ('id\tname\n1\t5" nail\n', '5" nail'),
        ('id\tname\n1\t"""Big"" mug"\n', '"Big" mug'),
        ('id,name\n1, "Lee, Ann"\n', "Lee, Ann"),
        ("id\x01name\n1\x01Ann\n", "Ann"),
    ],
)
def test_other_dialects_are_read(tmp_path, text, name):
    assert lines_of(tmp_path, "a.csv", text, ())[1] == [["1", name]]


def test_wholly_quoted_lines_are_refused(tmp_path):
    with pytest.raises(SourceError, match="wholly in quotes"):
        lines_of(tmp_path, "a.csv", '"id,name"\n"1,Ann"\n', ())


def test_a_single_column_may_hold_commas(tmp_path):
    assert lines_of(tmp_path, "a.csv", '"Last, first"\n"Lee, Ann"\n', ())[1] == [["Lee, Ann"]]


def test_a_preamble_as_wide_as_the_table_is_not_its_header(tmp_path):
    with pytest.raises(SourceError, match="stands above the header in row 2"):
        lines_of(tmp_path, "a.csv", "H|20260331|ORDERS\nid|name|amount\n1|Ann|10.5\n2|Bo|20\n", ())


def payments(count):
    return "Date,Text,Amount\n" + "".join(f"2026-03-{10 + day},Pay,{day}\n" for day in range(count))


LONG_SUMMARY = "Summary,Sum\nCredits,900\nDebits,-40\nFees,3\nInterest,4\n\n"


@pytest.mark.parametrize("expected", [(), ("Date", "Text", "Amount")])
@pytest.mark.parametrize(
    "summary",
    [
        "Kind,Count,Sum\nCredits,2,900\nDebits,3,-40\n\n",
        "Kind,Count,Sum,Most\nCredits,2,900,800\nDebits,3,-40,-5\n\nPayments\n",
        "Account,Opening,Closing,Currency\n4711,10,25,EUR\n\n",
    ],
)
def test_a_summary_that_is_as_wide_as_the_table_is_skipped(tmp_path, summary, expected):
    notices, lines = lines_of(tmp_path, "a.csv", summary + payments(8), expected)
    assert lines == lines_of(tmp_path, "b.csv", payments(8), expected)[1]
    assert notices[0].startswith("row 1 starts a table above the header")


def test_a_longer_table_and_a_wider_one_are_refused(tmp_path):
    with pytest.raises(SourceError, match="two tables, in rows 1 and 7"):
        lines_of(tmp_path, "a.csv", LONG_SUMMARY + payments(3), ())


def test_a_known_column_chooses_between_two_tables(tmp_path):
    assert len(lines_of(tmp_path, "a.csv", LONG_SUMMARY + payments(3), ("Date",))[1]) == 3


def test_a_row_of_words_after_a_gap_starts_no_table(tmp_path):
    text = "name,qty\nAnn,1\nBo,2\n\nCy,unknown\n" + "Di,3\n" * 9
    assert lines_of(tmp_path, "a.csv", text, ())[1][0] == ["Ann", "1"]


def test_spreadsheet_errors_are_doubted_as_in_a_workbook(tmp_path):
    owners = ["#REF!", "#N/A", "#DIV/0!", "#NAME?", "#1", "#FFF", "#sale!", "N/A"]
    rows = [["id", "owner"], *([f"K{number}", owner] for number, owner in enumerate(owners))]
    lines = lines_of(tmp_path, "a.csv", "".join(",".join(row) + "\n" for row in rows))[1]
    assert [owner for _, owner in lines] == ["?"] * 4 + owners[4:]
    assert lines == lines_of(tmp_path, "a.xlsx", workbook(owners=rows))[1]
