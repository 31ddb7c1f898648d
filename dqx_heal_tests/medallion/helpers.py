"""Reading back what an ingest wrote, and taking files without Spark."""

from dqx_heal.medallion.contract import WorkingContract, current_contract
from dqx_heal.medallion.deliveries import Intake, find_new_files
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.sources.frames import Spool
from dqx_heal_tests.support.lake import check

HAS_ID = [check("has_id", "is_not_null", column="id")]


def take_files(view, folder, history=None):
    """Read the dataset's new files as the `bronze` stage does, up to the rows that it would hand to Spark."""
    history = history or DeliveryHistory.load(view)
    intake = Intake(
        view, WorkingContract.of(view, current_contract(view)), history.next_start(), Spool(folder), history
    )
    intake.take_files(find_new_files(view, history))
    return intake


def write_files(lake, files):
    for name, text in files.items():
        (lake.root / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        lake.write(f"in/{name}", text)


def target_rows(lake, *columns):
    """Through Spark, which also reads widened types."""
    return sorted(tuple(row[name] for name in columns) for row in lake.view().tables.target.read().collect())


def quarantined_rows(lake):
    return [row.asDict(recursive=True) for row in lake.view().tables.quarantine.read().collect()]


def violations(lake, *columns):
    """Each error and warning in the quarantine, as the row's `columns` and the rule's name."""
    return sorted(
        (
            (*[row[name] for name in columns], result["name"])
            for row in lake.rows(lake.view().tables.quarantine)
            for result in [*(row["_errors"] or ()), *(row["_warnings"] or ())]
        ),
        key=repr,
    )
