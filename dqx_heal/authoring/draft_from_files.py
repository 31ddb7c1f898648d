"""Drafts a dataset from a user's own files: its key, its types and its checks.

If no key is given, we look for an `id_column`, which is unique in most rows. It `is_own` if it is named as the rows'
own id, as `order_no` is among orders. It `is_key` if, besides, only exact copies of a row share a value.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

from dqx_heal.authoring.draft_checks import DraftedCheck, draft_checks, quoted, uniqueness_check
from dqx_heal.authoring.draft_key import IdColumn, KeyCounts, count_keys, counts_the_rows, find_id_column
from dqx_heal.authoring.draft_project_file import DatasetDraft, to_yaml
from dqx_heal.authoring.profile import DraftSample, Files, profile_of
from dqx_heal.errors import SettingsError, SourceError
from dqx_heal.lakehouse.ddl import as_ddl, sql_name
from dqx_heal.medallion.contract import WorkingContract
from dqx_heal.settings.dataset import ROW_KEY, Dataset
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.files import local_files
from dqx_heal.sources.names import comparable_name
from dqx_heal.sources.reading import MAX_NOTICES, read_rows

_PLACEHOLDER_CHECK = {"name": "row_present", "check": {"function": "is_not_null", "arguments": {"column": ROW_KEY}}}


def draft_from_files(draft: DatasetDraft, name: str, source: Path, options: ReadOptions, drafts_checks: bool) -> None:
    """Add what the files show to the draft of the named dataset. `options.expected` holds the key, if one was given."""
    with tempfile.TemporaryDirectory() as spool:
        all_files, notices = _read_files(source, options, Path(spool))
        columns = next(iter(all_files.values())).types.keys()
        # Only files with all the first one's columns are sampled. Keys are counted in all of them.
        files = {file: rows for file, rows in all_files.items() if rows.types.keys() >= columns}
        given_key = [_find_column(column, files, source) for column in options.expected]
        profile = profile_of(files, given_key)
        id_column = None if given_key else find_id_column(all_files, profile, [name, source.name])
        if id_column:
            profile = profile_of(files, [id_column.name])  # again, so that the id stays text
        given_counts = count_keys(all_files, given_key) if given_key else None
        id_is_a_row_counter = id_column and len(all_files) == 1 and counts_the_rows(profile.values[id_column.name])
    draft.notices = notices[:MAX_NOTICES]
    if len(notices) > MAX_NOTICES:
        draft.notices.append(f"There are {len(notices) - MAX_NOTICES:,} more such remarks.")
    profile = _under_our_names(profile)
    schema = ", ".join(f"{sql_name(column)} {as_ddl(kind)}" for column, kind in profile.types.items())
    draft.set("schema", schema, "what most values of each column are")

    if given_counts:
        draft.set("key", given_key, f"as you gave it; {_describe_repeats(given_counts)}")
    elif id_column and id_column.is_key:
        draft.set("key", [id_column.name], f"named as the rows' own id; {_describe_repeats(id_column.counts)}")
        if id_is_a_row_counter:
            draft.notices.append(
                f"The key {id_column.name} counts the rows. If it starts again in the next file, remove `key`, "
                "or that file's rows will replace these."
            )
    else:
        draft.comment = _explain_missing_key(id_column)
        draft.notices.append(draft.comment)
    if drafts_checks:
        _add_checks(draft, profile, given_key, id_column)


def _describe_repeats(counts: KeyCounts) -> str:
    return f"{_rows_that_share(counts)} share their key" if counts.rows_that_share_one else "no row repeats it"


def _rows_that_share(counts: KeyCounts) -> str:
    return f"{counts.rows_that_share_one:,} of {counts.rows:,} rows"


def _explain_missing_key(id_column: IdColumn | None) -> str:
    effect = "No key was chosen, so every row is kept and none replaces another."
    if id_column is None:
        return f"{effect} If a later row should replace an earlier one, name their `key`."
    if id_column.is_own:
        cause = f"{_rows_that_share(id_column.counts)} share their {id_column.name}, and some differ."
    else:
        cause = f"{id_column.name} may refer to something else, or start again in the next file."
    setting = to_yaml({"key": [id_column.name]}).strip()
    return f"{effect} {cause} If a later row should replace the one with its {id_column.name}, add `{setting}`."


def _add_checks(draft: DatasetDraft, profile: DraftSample, given_key: list[str], id_column: IdColumn | None) -> None:
    checks = draft_checks(profile, [id_column.name] if id_column else given_key)
    unsafe = [check.unsafe_column for check in checks if check.unsafe_column]
    if id_column and not id_column.is_key:
        unsafe.insert(0, id_column.name)  # an id that looks like another one is not a typo
    if unsafe:
        reason = "a value that is flagged here may be right; remove once the drafts are edited"
        draft.set("never_infer", list(dict.fromkeys(unsafe)), reason)
    draft.checks_text = "# Drafts that describe most rows of the file. Edit them into what should be true.\n"
    draft.checks_text += _describe_types(profile)
    for check in checks or [DraftedCheck(_PLACEHOLDER_CHECK, {})]:  # a dataset needs a check
        draft.checks_text += _describe_check(check, profile)
    if id_column and id_column.is_own and not id_column.is_key:
        effect = f"{_rows_that_share(id_column.counts)}, which share their {id_column.name!r}"
        draft.checks_text += f"\n# Would quarantine {effect}.\n{to_yaml([uniqueness_check(id_column.name)])}"


def _read_files(source: Path, options: ReadOptions, spool: Path) -> tuple[Files, list[str]]:
    """Return the files that have rows, and what to tell the user."""
    files = {}
    refusals = []
    notices = []
    for file in local_files(source):
        try:
            rows = read_rows(file, options, spool, file.partition(str(source)))
        except SourceError as error:
            refusals.append(f"{file.name}: {error}")
            continue
        notices += [f"{Path(file.name).name}: {notice}" for notice in rows.notices]
        if rows.count:
            files[file.name.removeprefix(f"{source}/")] = rows
    if not files:
        raise SourceError("\n".join(refusals) or f"{source} has no rows to start from.")
    return files, refusals + notices


def _find_column(name: str, files: Files, source: Path) -> str:
    columns = next(iter(files.values())).types
    for column in columns:
        if comparable_name(column) == comparable_name(name):
            return column
    raise SettingsError(f"{source} has no column {name}; it has {', '.join(columns)}.")


def _under_our_names(profile: DraftSample) -> DraftSample:
    """Name and type the columns as the first ingest of a dataset with default settings will."""
    contract = WorkingContract(Dataset(source="", checks=""), types_so_far={}, spellings=[])
    names = contract.admit(profile.types)
    values = {names[name]: cells for name, cells in profile.values.items() if name != ROW_KEY}
    misfits = {names[name]: cells for name, cells in profile.misfits.items()}
    return replace(profile, types=contract.storable_types, values=values, misfits=misfits)


def _describe_types(profile: DraftSample) -> str:
    comments = ""
    for name, misfits in profile.misfits.items():
        if misfits:
            effect = _describe_flagged({row: quoted(text) for row, text in misfits.items()}, profile)
            comments += f"# The type of {name!r}, {as_ddl(profile.types[name])}, would quarantine {effect}.\n"
    return comments


def _describe_check(drafted: DraftedCheck, profile: DraftSample) -> str:
    return f"\n# Would quarantine {_describe_flagged(drafted.flagged, profile)}.\n{to_yaml([drafted.check])}"


def _describe_flagged(flagged: dict[int, str], profile: DraftSample) -> str:
    """Say, in one line, how many rows are flagged and where the first is."""
    rows = f"{profile.sampled:,} {'sampled rows' if profile.sampled < profile.total else 'rows'}"
    if not flagged:
        return f"none of {rows}"
    first = min(flagged)
    return " ".join(f"{len(flagged):,} of {rows}, such as {profile.locations[first]}: {flagged[first]}".splitlines())
