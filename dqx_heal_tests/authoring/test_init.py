"""`init`, progress and the file sensor. No JVM is started."""

import csv
import re

import dagster as dg
import pyarrow as pa
import pytest
import yaml
from deltalake import write_deltalake

from dqx_heal import api
from dqx_heal.authoring import profile
from dqx_heal.cli.common import out, print_table
from dqx_heal.errors import SettingsError
from dqx_heal.orchestration.file_sensor import ingest_new_files
from dqx_heal.settings.project import load_project
from dqx_heal_tests.sources.sample_files import workbook
from dqx_heal_tests.support.lake import cli

TOWNS = ["Leeds", "York", "Bath", "Hull", "Ely", "Derby"]


def write_shop(file):
    """Four rows have one fault each."""
    rows = [
        {
            "Order No": n,
            "zip": f"0{1000 + n}",
            "shop": f"S{n % 20}",
            "town": f"{TOWNS[n % 20 % 6]} {'ABCD'[n % 20 // 6]}",
            "pay": 40_000 + 7 * n,
            "day": f"{n % 28 + 1}/03/2026",
            "kind": ["it's new", "used", "a\\b ${x}"][n % 3],
        }
        for n in range(1, 121)
    ]
    for index, fault in enumerate([{"pay": "$65,000"}, {"zip": "010x2"}, {"kind": "uesd"}, {"town": "Wells"}]):
        rows[index] |= fault
    with file.open("w", newline="") as lines:
        writer = csv.DictWriter(lines, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def init(folder, rows, *options):
    """Run `init` on these rows. Return the dataset, and each check by its name with the comment above it."""
    with (file := folder / "data.csv").open("w", newline="") as lines:
        writer = csv.DictWriter(lines, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    cli("init", file, "--project", folder, *options)
    text = (folder / "checks.yaml").read_text()
    comments = {name: effect for effect, name in re.findall(r"# Would quarantine (.*)\.\n- name: (.*)", text)}
    checks = {check["name"]: check["check"]["arguments"] for check in yaml.safe_load(text)["data"]}
    return load_project(folder).datasets["data"], checks, comments


def column(name, counts):
    """Rows with an id, and with each value as often as `counts` says."""
    values = [value for value, count in counts.items() for _ in range(count)]
    return [{"id": number, name: value} for number, value in enumerate(values, start=1)]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_shop(file := folder / "My Orders.csv")
    cli("init", file, "--project", folder)
    return folder


def test_init_proposes_a_key(shop):
    assert load_project(shop).datasets["my_orders"].key == ("Order No",)


def test_init_proposes_types(shop):
    assert load_project(shop).datasets["my_orders"].schema_ddl == (
        "`Order No` string, zip string, shop string, town string, pay decimal(18,2), day date, kind string"
    )


def test_each_draft_names_the_line_of_a_row_that_it_would_quarantine(shop):
    text = (shop / "checks.yaml").read_text()
    assert "'pay', decimal(18,2), would quarantine 1 of 120 rows, such as line 2: '$65,000'" in text
    assert re.findall(r"# Would quarantine 1 of 120 rows, such as (.*)\.\n- name: (.*)", text) == [
        ("line 3: '010x2'", "zip_format"),
        ("line 4: 'uesd'", "kind_allowed"),
        ("line 5: 'Wells' where shop is 'S4'", "town_agrees_within_shop"),
    ]


def test_a_column_with_a_misfit_need_not_be_filled(shop):
    assert re.findall("(zip|pay)_present", (shop / "checks.yaml").read_text()) == ["zip"]


def test_the_drafts_are_valid(shop):
    assert cli("validate", "--project", shop).exit_code == 0


def test_every_setting_but_the_paths_has_a_reason(shop):
    lines = (shop / "dqx_heal.yaml").read_text().splitlines()
    without_reason = [line.split(":")[0].strip() for line in lines if "#" not in line]
    assert without_reason == ["datasets", "my_orders", "source", "checks"]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("unit_price", ["12.5", "3"], "decimal(18,2)"),
        ("Cost", ["0.1234", "3"], "decimal(18,4)"),
        ("net", ["12.50", "3,000.00"], "decimal(18,2)"),
        ("Betrag (€)", ["-40,1", "3"], "decimal(18,2)"),
        ("Betrag CHF", ["12.5", "3"], "decimal(18,2)"),
        ("TOP_SPEED", ["12.5", "3"], "double"),
        ("weight", ["12.5", "3.125"], "double"),
        ("payload", ["12", "N/A", "3"], "bigint"),
        ("code", ["12", "3"], "string"),
        ("day", ["25/03/2026", "26/03/2026"], "date"),
        ("day", ["03/04/2026", "05/04/2026"], "string"),
    ],
)
def test_a_type_follows_most_values(tmp_path, name, values, kind):
    dataset, _, _ = init(tmp_path, column(name, dict.fromkeys(values, 1)))
    assert dataset.schema_ddl.replace("`", "") == f"id string, {name} {kind}"


def test_numbers_that_a_last_zero_tells_apart_stay_text(tmp_path):
    dataset, _, _ = init(tmp_path, column("release", {"1.1": 20, "1.2": 20, "1.9": 20, "1.10": 20}))
    assert dataset.schema_ddl == "id string, release string"


def key_of(folder, file_name, header, rows):
    (folder / file_name).parent.mkdir(exist_ok=True)
    (folder / file_name).write_text("".join(f"{line}\n" for line in [header, *rows]))
    cli("init", folder / file_name.partition("/")[0], "--project", folder)
    [dataset] = load_project(folder).datasets.values()
    return None if dataset.is_keyless else dataset.key


@pytest.mark.parametrize(
    ("file_name", "header", "key"),
    [
        ("payments.csv", "customer_id,amount", None),
        ("payments.csv", "customer,amount", None),
        ("customer_payments.csv", "customer_id,amount", None),
        ("payments_by_customer.csv", "customer_id,amount", None),
        ("payments_of_new_customers.csv", "customer_id,amount", None),
        ("order_items.csv", "order_id,amount", None),
        ("orders.csv", "parent_order_id,amount", None),
        ("sales.csv", "sku,amount", None),
        ("export.csv", "No.,amount", None),
        ("export.csv", "index,amount", None),
        ("export.csv", "customer_id,ID", ("ID",)),
        ("payments.csv", "customer_id,payment_id", ("payment_id",)),
        ("customers_2026-03.csv", "CustomerID,amount", ("CustomerID",)),
        ("in/Deliveries 1.csv", "delivery,amount", ("delivery",)),
        ("order_items.csv", "order_id,order_item_no", ("order_item_no",)),
    ],
)
def test_only_a_column_that_is_named_as_the_rows_own_id_is_the_key(tmp_path, file_name, header, key):
    assert key_of(tmp_path, file_name, header, [f"C-{number},{number}" for number in range(1, 40)]) == key


def test_a_column_that_counts_the_rows_is_no_key(tmp_path):
    assert key_of(tmp_path, "orders.csv", ",amount", [f"{number},5" for number in range(40)]) is None


@pytest.mark.parametrize("header", ["id,name,town", "ID,Name,Town", "id,name,zip"])
@pytest.mark.parametrize(("first_id", "key"), [(1, None), (31, ("id",))])
def test_an_id_that_starts_again_in_any_file_is_no_key(tmp_path, header, first_id, key):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/b.csv").write_text(f"{header}\n" + "".join(f"{first_id + n},Bo,Ely\n" for n in range(30)))
    assert key_of(tmp_path, "in/a.csv", "id,name,town", [f"{n},Ann,York" for n in range(1, 31)]) == key


def test_a_key_that_counts_the_rows_of_the_only_file_comes_with_a_warning(tmp_path):
    (tmp_path / "a.csv").write_text("id,name\n1,Ann\n2,Bo\n3,Cy\n")
    assert "The key id counts the rows" in cli("init", tmp_path / "a.csv", "--project", tmp_path).stdout


def test_a_column_that_may_be_the_key_is_offered(tmp_path):
    (tmp_path / "payments.csv").write_text("customer_id,amount\nC1,5\nC2,7\n")
    assert "add `key: [customer_id]`" in cli("init", tmp_path / "payments.csv", "--project", tmp_path).stdout


def test_copies_that_share_the_key_are_counted(tmp_path):
    dataset, _, _ = init(tmp_path, [{"id": number, "x": "a"} for number in [*range(50), 7]])
    assert dataset.key == ("id",)
    assert "2 of 51 rows share their key" in (tmp_path / "dqx_heal.yaml").read_text()


@pytest.fixture
def with_a_shared_id(tmp_path):
    return init(tmp_path, [{"id": number, "x": place} for place, number in enumerate([*range(50), 7])])


def test_an_id_that_different_rows_share_is_checked(with_a_shared_id):
    _, checks, comments = with_a_shared_id
    assert checks["id_unique"] == {"columns": ["id"]}
    assert comments["id_unique"] == "2 of 51 rows, which share their 'id'"


def test_an_id_that_different_rows_share_replaces_nothing(with_a_shared_id):
    dataset, _, _ = with_a_shared_id
    assert (dataset.is_keyless, dataset.never_infer) == (True, ("id",))


def test_init_names_a_sheet_that_it_did_not_read(tmp_path):
    book = workbook(orders=[["id", "name", "qty"], [1, "Ann", 2]], stock=[["sku", "left"], ["K1", 5]])
    (tmp_path / "a.xlsx").write_bytes(book)
    assert "'orders' was read, and not 'stock'" in cli("init", tmp_path / "a.xlsx", "--project", tmp_path).stdout


def test_a_rare_value_that_may_be_right_is_allowed(tmp_path):
    _, checks, _ = init(tmp_path, column("currency", {"USD": 300, "EUR": 50, "BSD": 1, "CHF": 1, "usd": 1}))
    assert checks["currency_allowed"]["allowed"] == ["'BSD'", "'CHF'", "'EUR'", "'USD'"]


def test_a_list_from_a_sample_lets_no_heal_overwrite_what_it_missed(tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 100)
    dataset, checks, _ = init(tmp_path, column("country", {"Ireland": 151, "Iceland": 1, "Spain": 48}))
    assert (checks["country_allowed"]["allowed"], dataset.never_infer) == (["'Ireland'", "'Spain'"], ("country",))


def test_a_rare_opposite_is_no_typo(tmp_path):
    _, checks, _ = init(tmp_path, column("state", {"activated": 300, "deactivated": 1, "activatd": 1}))
    assert checks["state_allowed"]["allowed"] == ["'activated'", "'deactivated'"]


def test_a_long_tail_of_variants_gives_a_list_of_their_best_spellings(tmp_path):
    works = ["ROOF", "DECK", "GARAGE", "FENCE", "POOL", "SHED"]
    counts = {f"RESIDENTIAL {work}": 40 for work in works}
    counts |= {f"RES-{work}": 50 for work in works} | {f"res {work}": 2 for work in works}
    counts |= {f"one-off {letter * 9}": 1 for letter in "abcdefghijklmnopqrst"}
    dataset, checks, comments = init(tmp_path, column("work", counts))
    assert checks["work_allowed"]["allowed"] == sorted(f"'RESIDENTIAL {work}'" for work in works)
    assert comments["work_allowed"].startswith("332 of 572 rows")
    assert dataset.never_infer == ("work",)


def test_a_range_is_not_moved_by_a_wild_value(tmp_path):
    _, checks, comments = init(tmp_path, column("kg", dict.fromkeys([*range(10, 60), 99_999], 1)))
    assert (checks["kg_range"]["min_limit"], checks["kg_range"]["max_limit"]) == (0, 600)
    assert comments["kg_range"] == "1 of 51 rows, such as line 52: '99999'"


@pytest.mark.parametrize(("odd_one", "never_infer"), [("Swiss franc", ("currency",)), ("poxnd", ())])
def test_a_heal_may_overwrite_only_what_looks_like_damage(tmp_path, odd_one, never_infer):
    currencies = ["pound", "euro", "dollar", "yen", "krona", "zloty"]
    rows = [
        {"id": number, "country": "ABCDEF"[number % 6], "currency": currencies[number % 6]} for number in range(120)
    ]
    rows[0]["currency"] = odd_one
    assert init(tmp_path, rows)[0].never_infer == never_infer


def test_a_total_is_not_profiled(tmp_path):
    rows = [{"id": f"K{number}", "qty": 100} for number in range(30)]
    _, _, comments = init(tmp_path, [*rows, {"id": "Total", "qty": 3000}])
    assert set(comments.values()) == {"none of 30 rows"}


PROJECT_BEFORE = """\
# ours
datasets:
    old:  # since May
        source: 'in'
        key:
          - id
        checks: c.yaml
"""


@pytest.fixture
def survey(tmp_path):
    """A file without a key, added to a project that exists."""
    (tmp_path / "dqx_heal.yaml").write_text(f"{PROJECT_BEFORE}# last\ngate: {{scope: batch}}\n")
    file = tmp_path / "survey.csv"
    file.write_text("when,score\n" + "".join(f"2026-03-01 10:{n:02},{n}.5\n" for n in range(40)))
    cli("init", file, "--project", tmp_path)
    return file


def test_init_keeps_what_the_project_file_holds(survey, tmp_path):
    text = (tmp_path / "dqx_heal.yaml").read_text()
    assert text.startswith(PROJECT_BEFORE)
    assert "# last\n" in text
    assert text.endswith("gate: {scope: batch}\n")


def test_init_adds_a_dataset_without_a_key(survey, tmp_path):
    added = load_project(tmp_path).datasets["survey"]
    assert added.is_keyless
    assert (added.schema_ddl, added.checks) == ("when timestamp, score double", "checks/survey.yaml")
    assert cli("validate", "survey", "--project", tmp_path).exit_code == 0


def test_init_refuses_a_name_that_is_taken(survey, tmp_path):
    with pytest.raises(SettingsError, match="another --name"):
        cli("init", survey, "--project", tmp_path)


def test_an_id_that_repeats_in_another_file_of_the_folder_is_no_key(tmp_path):
    for region in ("north", "south"):
        (tmp_path / f"sales/region={region}").mkdir(parents=True)
        (tmp_path / f"sales/region={region}/a.csv").write_text("id\n1\n2\n3\n")
    cli("init", tmp_path / "sales", "--project", tmp_path)
    sales = load_project(tmp_path).datasets["sales"]
    assert (sales.is_keyless, sales.schema_ddl) == (True, "id string, region string")


def adopt(folder, target, *options):
    """Run `init` on a quarantine, whose target `payments` has these columns. Return the dataset."""
    broken = [{"name": "zip_format", "message": "m", "function": "regex_match", "columns": ["zip"]}]
    write_deltalake(folder / "bad", pa.table({"payment_id": [3], "zip": ["x"], "faults": [broken]}))
    write_deltalake(folder / "payments", pa.table(target))
    cli("init", folder / "bad", "--target", folder / "payments", "--project", folder, *options)
    return load_project(folder).datasets["payments"]


@pytest.fixture
def adopted(tmp_path):
    adopt(tmp_path, {"payment_id": [1, 2], "zip": ["1", "1"]})
    return tmp_path


@pytest.mark.parametrize("own_id", ["payment_id", "PaymentID", "id"])
def test_the_key_of_a_target_is_its_own_id_and_not_a_unique_reference(tmp_path, own_id):
    assert adopt(tmp_path, {"customer_id": [1, 2], own_id: [1, 2]}).key == (own_id,)


@pytest.mark.parametrize("further", [{}, {"payment_id": [1, 1]}, {"payment_id": [1, None]}, {"payment": [5, 7]}])
def test_a_target_without_a_unique_id_of_its_own_needs_its_key_named(tmp_path, further):
    with pytest.raises(SettingsError, match="Name the key with --key"):
        adopt(tmp_path, {"customer_id": [1, 2]} | further)


def test_a_target_takes_any_key_that_is_named(tmp_path):
    assert adopt(tmp_path, {"customer_id": [1, 2]}, "--key", "Customer_ID").key == ("customer_id",)


def test_init_starts_from_a_quarantine(adopted):
    dataset = load_project(adopted).datasets["payments"]
    assert (dataset.quarantine, dataset.target, dataset.key, dataset.mode) == (
        "bad",
        "payments",
        ("payment_id",),
        "estimate",
    )
    assert dataset.result_columns.errors == "faults"


def test_validate_asks_for_what_a_quarantine_does_not_record(adopted):
    assert re.search(r"checks.yaml:\d+: .*regex", cli("validate", "--project", adopted).stderr)


def test_an_id_is_printed_whole_on_a_narrow_terminal(monkeypatch, capsys):
    monkeypatch.setattr(out, "_width", 30)
    row_id = "0123456789abcdef" * 3
    print_table("Rows", [{"id": row_id, "reason": "several words that may well be wrapped"}])
    assert row_id in (shown := capsys.readouterr().out) and "wrapped" in shown


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("id\n")
    (tmp_path / "c.yaml").write_text("- check: {function: is_not_null, arguments: {column: id}}")
    (tmp_path / "dqx_heal.yaml").write_text(yaml.safe_dump({"datasets": {"t": {"source": "in", "checks": "c.yaml"}}}))
    return tmp_path


def test_a_command_says_which_stage_it_is_in(folder):
    assert cli("ingest", "--project", folder).stderr.splitlines()[:4] == [
        "  t: bronze (1 of 3)",
        "  t: reading in/a.csv (1 of 1)",
        "  t: silver (2 of 3)",
        "  t: quality_gate (3 of 3)",
    ]


@pytest.mark.wired
def test_the_sensor_starts_one_ingest_once_new_files_have_stopped_changing(folder):
    definitions, cursor = api.build_definitions(folder), None

    def ticks(count):
        nonlocal cursor
        started = []
        for _ in range(count):
            given = {"instance_ref": instance.get_ref(), "definitions": definitions, "resources": definitions.resources}
            with dg.build_sensor_context(cursor=cursor, **given) as context:
                tick = definitions.resolve_sensor_def("ingest_new_files").evaluate_tick(context)
            cursor = tick.cursor
            started.append([request.partition_key for request in tick.run_requests])
        return started

    with dg.instance_for_test() as instance:
        assert ticks(3) == [[], ["t"], []]
        api.ingest(folder)
        (folder / "in/a.csv").touch()
        assert ticks(2) == [[], []]
        (folder / "in/b.csv").write_text("id\n1\n")
        assert ticks(3) == [[], ["t"], []]
    assert ingest_new_files.default_status == dg.DefaultSensorStatus.STOPPED
