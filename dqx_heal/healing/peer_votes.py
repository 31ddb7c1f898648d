"""Which rows may vote as peers, and on which cells."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.fixes.samples import Rows
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.text import names, row_as_text
from dqx_heal.model.fix import Fix
from dqx_heal.model.violation import Signature
from dqx_heal.probes.dependencies import Link, discover_links
from dqx_heal.probes.peers import Plan, peer_patches

PEERS = "peers"


def plan_votes(view: DatasetView, signatures: Sequence[Signature], rows: Rows, protected: set[str]) -> Plan:
    """The cells that a rule compares with the flagged ones are suspects too: the cause may lie there."""
    singles = [(name,) for name in view.merged_types if name not in protected or len(view.dataset.key) > 1]
    discovered: dict[tuple[str, tuple[str, ...]], list[Link]] = {}
    plan = []
    for signature in signatures:
        links = []
        for name in (name for name in signature.read if name not in protected and name in view.merged_types):
            others = tuple(other for other in signature.read if other != name)
            joint = others if len(others) > 1 else ()
            if (name, joint) not in discovered:
                declared = [Link(d.determinant, name) for d in view.dataset.dependencies if name in d.columns]
                candidates = [*singles, joint] if joint else singles
                discovered[name, joint] = declared or discover_links(
                    rows.target, name, candidates, view.project.probes, rows.shaky
                )
            links += discovered[name, joint]
        if links:
            columns = tuple(dict.fromkeys(link.column for link in links))
            best = next((link for link in links if link.column in signature.columns), links[0])
            fix = Fix(signature=signature.id, source="probe", method=PEERS, tabled=True, tabled_columns=columns)
            plan.append((fix.but(determinant=best.determinant), links))
    return plan


def vote(view: DatasetView, queued: DataFrame, plan: Plan) -> DataFrame:
    """Rows that peers healed do not vote, or a majority would feed on itself."""
    echoes = view.tables.queue.read().where(
        F.col("merged_key").isNotNull() & F.arrays_overlap("history.method", names([PEERS, "fill_from_peers"]))
    )
    needed = {name for _, links in plan for link in links for name in (*link.determinant, link.column)}
    cells = row_as_text({name: kind for name, kind in view.merged_types.items() if name in needed})
    target = view.target.table.read().select(cells.alias("cells"), view.target.key_text().alias("merged_key"))
    trusted = target.join(echoes.select("merged_key"), "merged_key", "left_anti")
    return peer_patches(queued, trusted, plan, view.checks.signatures, view.project.probes)
