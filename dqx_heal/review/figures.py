"""The figures of the report, per dataset, with sensitive values already masked."""

import shlex
from collections import Counter

from dqx_heal.healing.pass_records import Closed, ModelCall, Staged
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control import shared_records
from dqx_heal.lakehouse.records import now
from dqx_heal.lakehouse.tables import Row
from dqx_heal.model.base import Text
from dqx_heal.model.status import MERGED, STATUSES, WAITING
from dqx_heal.model.violation import ORDER_UNKNOWN, UNDONE
from dqx_heal.review import backlog

MASK = "•••"
SHOWN_GROUPS, SHOWN_RULES = 15, 8


def figures(view: DatasetView) -> Row:
    counts, journal = view.tables.queue.counts(), view.tables.journal
    gate = shared_records(view.project, view.session, "dq_audit_log").where("dataset = :name", name=view.name)
    audit = shared_records(view.project, view.session, "heal_audit")
    passes = audit.where(
        "dataset = :name AND mode = 'apply' AND pass_no IS NOT NULL ORDER BY finished_at", name=view.name
    )
    calls, groups = journal.all(ModelCall), backlog.groups(view)
    return {
        "dataset": view.name,
        "checked": sum(row["rows_checked"] for row in gate) if gate else None,
        "quarantined": sum(counts.values()),
        "statuses": {status: counts.get(status, 0) for status in STATUSES},
        "waiting": sum(counts.get(status, 0) for status in WAITING),
        "oldest_days": (now() - min(group.since for group in groups)).days if groups else None,
        "merged_by_source": _merged_by_source(view),
        "backlog": [{"at": row["finished_at"], "rows": row["backlog"], "oldest_days": _age(row)} for row in passes],
        "rules": _rules(view),
        "model_calls": len(calls),
        "tokens": sum(call.tokens for call in calls),
        "groups": [_group(view, group) for group in groups[:SHOWN_GROUPS]],
        "more_groups": max(len(groups) - SHOWN_GROUPS, 0),
    }


def _age(audit_row: Row) -> float:
    since = audit_row["backlog_since"]
    return round((audit_row["finished_at"] - since).total_seconds() / 86_400, 2) if since else 0


def _merged_by_source(view: DatasetView) -> dict[str, int]:
    closed = {note.pass_no for note in view.tables.journal.all(Closed) if note.mode == "apply"}
    sources: Counter[str] = Counter()
    for staged in {note.pass_no: note for note in view.tables.journal.all(Staged) if note.pass_no in closed}.values():
        sources.update(staged.merged_by_source)
    return dict(sources.most_common())


def _rules(view: DatasetView) -> list[Row]:
    """Those that leave most rows to a person first, then those that quarantine most."""
    rules: dict[str, Counter[str]] = {}
    for group in view.tables.queue.query("SELECT first_violations, status, count(*) AS n FROM {table} GROUP BY 1, 2"):
        end = "merged" if group["status"] == MERGED else "waiting" if group["status"] in WAITING else "other"
        for rule in group["first_violations"]:
            rules.setdefault(rule, Counter())[end] += group["n"]
    costliest = sorted(rules, key=lambda rule: (-rules[rule]["waiting"], -rules[rule].total()))[:SHOWN_RULES]
    return [{"rule": rule, **{end: rules[rule][end] for end in ("merged", "waiting", "other")}} for rule in costliest]


def _group(view: DatasetView, group: backlog.Group) -> Row:
    shown, sensitive = backlog.show(view, group.signature, samples=3), set(view.dataset.sensitive)

    def masked(cells: Text) -> Text:
        return {name: MASK if name in sensitive else value for name, value in list(cells.items())[:4]}

    quotes = {name for rule, read in backlog.columns_of(view).items() if f"{rule}:" in group.reason for name in read}
    # A rival was not trusted, so the page never offers a command that takes one unseen.
    approvable = group.held or group.signature in (ORDER_UNKNOWN, UNDONE)
    export = ["export", view.name, "--signature", group.signature, "--to", "rows.csv"]
    command = ["approve", view.name, group.signature] if approvable else export
    reason = group.reason.removeprefix(f"{group.signature}: ")
    return {
        **vars(group),
        "reason": "hidden, since it may quote a sensitive column" if quotes & sensitive else reason,
        "samples": [
            {"before": masked(sample["before"]), "after": masked(sample["after"])} for sample in shown["samples"]
        ],
        "rivals": len(shown["rivals"]),
        "command": f"dqx-heal review {shlex.join(command)}",
    }
