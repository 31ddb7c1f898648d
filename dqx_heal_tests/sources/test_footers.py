"""What exports put among and below their rows."""

import pytest

from dqx_heal.errors import SourceError
from dqx_heal.sources import limits
from dqx_heal_tests.sources.sample_files import lines_of

SHOPS = "id,amount\nLeeds,100\nYork,250\nHull,50\n"
ACCOUNTS = "id,holder,balance\nA1,Ann,10.5\nA2,Bo,20\nA3,Cy,7\n"


def fates(folder, text, expected=("id",)):
    """One letter for each line: a Row, Left out, or Doubtful."""
    _, lines = lines_of(folder, "a.csv", text, expected)
    return "".join("L" if line == "left out" else "D" if "?" in line else "R" for line in lines)


@pytest.mark.parametrize("expected", [(), ("id",)])
@pytest.mark.parametrize(
    ("text", "fate"),
    [
        (SHOPS + "Total,400\n", "RRRL"),
        (SHOPS + ",400\n", "RRRL"),
        (SHOPS + "Total,400\n\nExported on 5 March 2026\n", "RRRLL"),
        (SHOPS + "(3 rows)\n", "RRRL"),
        (SHOPS + "-----,---\nBath,5\n", "RRRLR"),
        (SHOPS + "Row count,3\n", "RRRL"),
        (SHOPS + "Subtotal,400\nBath,5\nEly,6\nSubtotal,11\nGrand total,411\n", "RRRLRRLL"),
        ("id;amount\nLeeds;1.000,50\nYork;2,25\nSumme;1.002,75\n", "RRL"),
        (ACCOUNTS + "Total,,37.5\n", "RRRL"),
        (ACCOUNTS + "Total for March,,37.5\n", "RRRL"),
        (ACCOUNTS + "Records,3\n", "RRRL"),
        (SHOPS + "\nFigures are for information only.\n", "RRRL"),
        (ACCOUNTS + "\nFigures are for information only.\nExported on 5 March 2026\n", "RRRLL"),
        (ACCOUNTS + "Member of the deposit guarantee scheme\n", "RRRL"),
        (ACCOUNTS + "\nExported:,2026-03-05\n", "RRRL"),
        (ACCOUNTS + "\nSummary\nholder,balance\nAnn,10.5\nBo,20\n", "RRRLLLL"),
        (ACCOUNTS + "\nregion,low,mean,high\nNorth,1,2,3\n", "RRRLL"),
    ],
)
def test_what_is_plainly_no_row_is_left_out(tmp_path, text, fate, expected):
    assert fates(tmp_path, text, expected) == fate


@pytest.mark.parametrize(
    ("text", "fate"),
    [
        (SHOPS + "Total,390\n", "RRRD"),
        (SHOPS + "Row count,4\n", "RRRD"),
        (ACCOUNTS + "Total,37.5", "RRRD"),
        (SHOPS + "Yhteensä,400\n", "RRRD"),
        (SHOPS + "\nregion,sum\nNorth,350\nEast,50\n", "RRRDDD"),
        (ACCOUNTS + "END\n", "RRRD"),
        (ACCOUNTS + "Closing balance,,37\n", "RRRD"),
        ("id,text,amount,balance\n1,Card payment,-5,95\n2,Rent,-50,45\n,Closing balance,,45\n", "RRD"),
        (ACCOUNTS + "region,sum,\nNorth,10.5,\n", "RRRDD"),
        (ACCOUNTS + "For information only, and no invoice.", "RRRD"),
        (ACCOUNTS + "\nTBD,Di\nA5,4\nA6,Flo,n/a\n", "RRRDDD"),
        (ACCOUNTS + "\n,Bank fee for the month,12\n", "RRRD"),
        ("id,phone,city\nAcme,123,York\nBolt,456,Ely\nSmith and Sons Trading Co.,,\n", "RRD"),
        ("id,city,litres\nShell,York,10\nBP,Ely,20\nTotal,Hull,30\n", "RRD"),
        ("id,price\n,EUR\nA1,4\nA2,5\nA3,6\n", "DRRR"),
        ("id,width,weight\ncode,cm,kg\nA1,4,2\nA2,5,3\nA3,6,1\n", "DRRR"),
    ],
)
def test_what_may_be_no_row_is_doubtful(tmp_path, text, fate):
    assert fates(tmp_path, text) == fate


@pytest.mark.parametrize(
    "text",
    [
        "id,qty\nHook,10\nRod,2\nNet,7\nFishing line,3\n",
        "id,qty\nBooks,10\nTapes,2\nDiscs,7\nRecords,3\n",
        "id,kind,qty\nHook,a,10\nRod,b,2\nNet,c,7\nFishing line,,3\n",
        "id,pumps\nShell,1\nBP,1\nEsso,1\nTotal,3\n",
        "id,litres\nShell,100\nBP,200\nTotal,300\n",
        "id,city,litres\nShell,York,10\nBP,Ely,20\nTotal,,45\n",
        "id,city,kind,litres\nShell,York,a,10\nBP,Ely,b,20\nTotal,Hull,,30\n",
        SHOPS + "Total Wine,400\n",
        "id,city,amount\nAnn,York,100\nBo,Ely,250\nCy,Hull,50\nDi,,400\n",
        "id,score\ngood,4\ntoo slow,2\nthe parcel came late and the box was open.,\n",
        "id,qty\n12 Mill Lane,4\n3 High Street,2\nThe old rectory by the green,\n",
        ACCOUNTS + "\n,to be named by the board,\n",
        ACCOUNTS + "\nto be assigned,Di,\n",
        ACCOUNTS + "\nnew, Di, 5\n",
        ACCOUNTS + "\npending,Di,\nA5,Ed,\n",
    ],
)
def test_a_last_row_that_may_be_real_is_never_left_out(tmp_path, text):
    assert "L" not in fates(tmp_path, text)


def test_no_line_of_a_notice_that_is_longer_than_a_footer_is_a_row(tmp_path):
    assert fates(tmp_path, ACCOUNTS + "\n" + "This is more of the small print.\n" * 120).rstrip("DL") == "RRR"


def test_a_row_below_a_summary_table_is_not_left_out(tmp_path):
    assert fates(tmp_path, ACCOUNTS + "\nholder,balance\nAnn,10.5\n\nA4,Di,n/a\n") == "RRRLLD"


def test_a_total_of_more_rows_than_one_batch_holds_is_doubtful(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 5_000)
    text = "id,name,qty\n" + "".join(f"K{number},Ann,2\n" for number in range(500)) + ",,1000\n"
    assert fates(tmp_path, text) == "R" * 500 + "D"


@pytest.mark.parametrize(
    "text",
    [
        SHOPS + "Bath\n",
        SHOPS + "\nNewcastle upon Tyne,70\nBath,5\n",
        ACCOUNTS + "A4,,\n",
        ACCOUNTS + "\nA4,Di,\nA5,Ed,3\n",
        ACCOUNTS + "oops,Di,n/a\n",
        ACCOUNTS + ",Di,3\n",
        ACCOUNTS + "Total,Paris,9\n",
        "id,qty\nAnn,1\nBo,1\nCy,1\nDi,3\n",
        "id,qty\nK1,100\nK2,200\nK3,100\nK4,400\n",
        "id,price\nColgate,3\nTotal Care,4\nCrest,5\nAquafresh,2\n",
        "id,note\nAnn Lee,a\nBo Ray,b\nCy de la Mare\n",
        "id\nLine 0\nLine 1\nLine 2\n",
        "id\nred\ngreen\n\nblue\n",
    ],
)
def test_an_unusual_row_stays_a_row(tmp_path, text):
    assert set(fates(tmp_path, text)) == {"R"}


def test_a_line_that_is_left_out_is_named(tmp_path):
    notices, _ = lines_of(tmp_path, "a.csv", SHOPS + "Total,400\n")
    assert notices == ["row 5 is a total of the table's rows, so it stays in Bronze."]


def test_a_footer_is_found_after_many_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 5_000)
    text = "id,name\n" + "".join(f"{number},Ann\n" for number in range(500)) + "500 rows selected.\n"
    assert fates(tmp_path, text) == "R" * 500 + "L"


def test_a_second_header_that_renames_its_first_column_is_no_row(tmp_path):
    with pytest.raises(SourceError, match="row 4 is a second header, without id"):
        fates(tmp_path, "id,net,gross\n1,10,12\n2,20,24\nnr,gross,net\n4,12,10\n")


def test_a_total_without_a_label_is_found_above_a_notice(tmp_path):
    assert fates(tmp_path, SHOPS + ",400\n\nExported on 5 March 2026\n") == "RRRLL"


@pytest.mark.parametrize(
    ("text", "fate"),
    [
        (" id | name\n----+-----\n  1 | Ann\n  2 | Bo\n(2 rows)\n", "LRRL"),
        ("+----+------+\n| id | name |\n+----+------+\n|  1 | Ann  |\n|  2 | Bo   |\n+----+------+\n", "LRRL"),
    ],
)
def test_the_rules_that_a_database_client_draws_are_no_rows(tmp_path, text, fate):
    assert fates(tmp_path, text) == fate


def test_a_rule_between_bars_is_no_row(tmp_path):
    assert fates(tmp_path, "|id |name|\n|--------|\n|1  |Ann |\n|2  |Bo  |\n") == "LRR"


@pytest.mark.parametrize("headers", ["Day,How old?\nstartDate,QID1\n", "Ticker,AAPL\nDate,\n"])
def test_further_header_lines_are_doubtful(tmp_path, headers):
    assert fates(tmp_path, f"id,n\n{headers}2026-03-01,31\n2026-03-02,45\n2026-03-03,27\n") == "DDRRR"


@pytest.mark.parametrize(
    ("rows", "fate"),
    [
        ("North,,\nA1,Ann,4\nA2,Bo,5\nSouth,,\nA3,Cy,6\nA4,Di,7\n", "DRRDRR"),
        ("North,,\n,Ann,4\n,Bo,5\nSouth,,\n,Cy,6\n,Di,7\n", "DRRDRR"),
        ("North,,\n,Ann,4\n,Bo,5\nTotal,,9\n", "DRRD"),
        ("A0,,\nA1,Ann,4\nA2,,\nA3,Cy,6\nA4,Di,7\n", "RRRRR"),
        ("Ely,,\nYork,Ann,4\nBath,,\nHull,Cy,6\nLeeds,Di,7\n", "RRRRR"),
        ("North,,\nYork,Ann,4\nHull,Bo,5\nSouth,,\nBath,Cy,6\nEly,Di,7\n", "DRRDRR"),
        ("York,Ann,4\nHull,Bo,5\n\nSouth,,\nBath,Cy,6\nEly,Di,7\n", "RRDRR"),
        ("York,Ann,4\nHull,Bo,5\nSouth:,,\nBath,Cy,6\nEly,Di,7\n", "RRDRR"),
        ("York,Ann,4\nHull,Bo,5\nLeeds,,\nBath,Cy,6\nEly,Di,7\n", "RRRRR"),
        ("Leeds,,\nYork,Ann,4\nHull,Bo,5\nBath,Cy,6\nEly,Di,7\n", "RRRRR"),
        ("York,Ann,4\n\nLeeds,,\n\nBath,Cy,6\n\nEly,Di,7\n", "RRRR"),
    ],
)
def test_a_section_title_is_told_from_a_sparse_row(tmp_path, rows, fate):
    assert fates(tmp_path, "id,name,qty\n" + rows) == fate


@pytest.mark.parametrize(
    ("rows", "fate"),
    [
        ("*,,,357.5,EUR\n", "L"),
        ("*,,,357.5,EUR\n,A4,Di,5,EUR\n*,,,5,EUR\n**,,,362.5,EUR\n", "LRDL"),
        ("* North,,,357.5,EUR\n,A4,Di,5,EUR\n", "LR"),
        ("*,,,300,EUR\n,A4,Di,5,EUR\n", "DR"),
        ("*,A4,Di,357.5,EUR\n", "R"),
        (",*,Di,357.5,EUR\n", "R"),
    ],
)
def test_stars_mark_a_total_only_in_a_short_line(tmp_path, rows, fate):
    text = ",id,holder,balance,currency\n,A1,Ann,100.5,EUR\n,A2,Bo,250,EUR\n,A3,Cy,7,EUR\n"
    assert fates(tmp_path, text + rows) == "RRR" + fate
