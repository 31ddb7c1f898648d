"""Every stage, with what Dagster shows about it. It does not import Dagster, since remote jobs use it too."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.model.stage_report import Report


@dataclass(frozen=True)
class Stage:
    """The function `name` of the module `name` in `package`. A failed check in `blocking` stops the run."""

    name: str
    package: str
    after: tuple[str, ...]
    description: str
    blocking: dict[str, str] = field(default_factory=dict)
    warning: dict[str, str] = field(default_factory=dict)
    alerting: dict[str, str] = field(default_factory=dict)

    @property
    def function(self) -> Callable[[DatasetView, Writer], Report]:
        """Imported on use: DQX takes seconds to import, and loading the definitions does not need it."""
        return getattr(import_module(f"dqx_heal.{self.package}.{self.name}"), self.name)  # type: ignore[no-any-return]


QUARANTINE = "quarantine"
_RECONCILE = {"counts_reconcile": "Every row that triage counted in the quarantine has exactly one status."}
INGEST = (
    Stage(
        "bronze",
        "medallion",
        (),
        "One row per source row, as text, with its file and time.",
        warning={"no_new_columns": "The source has no columns beyond its contract."},
        alerting={"files_readable": "Every new file could be read, and has the columns of the contract."},
    ),
    Stage("silver", "medallion", ("bronze",), "One typed row per Bronze row, where the gate stands before Gold."),
    Stage(
        "quality_gate",
        "medallion",
        ("silver",),
        "Sends each row to the target, the quarantine or both.",
        alerting={"quarantine_within_threshold": "The quarantined count and rate are within the dataset's limits."},
    ),
)
HEAL = (
    Stage(
        "triaged_queue",
        "stages",
        (QUARANTINE,),
        "One row per quarantined row that has errors, with its status.",
        {
            "each_row_once": "No row is in the pass twice.",
            "counts_reconcile": "The queue has every row with errors that the quarantine has.",
        },
        {"rules_unchanged": "The rules that quarantined these rows are still the approved ones."},
    ),
    Stage(
        "playbook_results",
        "stages",
        ("triaged_queue",),
        "One fix per playbook entry and violated signature.",
        warning={"entries_name_rules": "Every playbook entry names a current rule."},
    ),
    Stage(
        "probe_results",
        "stages",
        ("playbook_results",),
        "One fix or diagnosis per finding in the data itself.",
        {"fixes_have_evidence": "Every fix has convincing evidence."},
    ),
    Stage(
        "agent_proposals",
        "stages",
        ("probe_results",),
        "One model reply per signature that is left.",
        {"one_call_per_signature": "Model calls do not exceed signatures."},
        {"model_answered": "The model was available, and the budget sufficed."},
    ),
    Stage(
        "gated_batch",
        "stages",
        ("agent_proposals",),
        "One decision per pass on which fixes are held.",
        warning={"gate_open": "Every fix reaches the confidence threshold."},
    ),
    Stage(
        "revalidated_staging",
        "stages",
        ("gated_batch",),
        "One row per row of the pass, patched and checked again.",
        _RECONCILE | {"staged_rows_pass": "No row that is to merge has a violation."},
    ),
    Stage(
        "silver_merge",
        "stages",
        ("revalidated_staging",),
        "One target row per healed row, with its lineage.",
        _RECONCILE,
        {"staged_rows_landed": "Every staged row is in the target."},
    ),
)
GOLD = Stage("gold", "medallion", ("silver_merge",), "Gold, rebuilt from a Silver that the gate protects.")
ESTIMATE = Stage("heal_estimate", "stages", (QUARANTINE,), "One report row per estimate of what a pass would do.")
STAGES = {stage.name: stage for stage in (*INGEST, *HEAL, GOLD, ESTIMATE)}
