"""The probes on a table held in Python, with rules that say in Python what DQX's would."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from dqx_heal.judgement.probes import Probing
from dqx_heal.judgement.sample import Failing, Sample, WaitingRow
from dqx_heal.judgement.weighing import weigh_proposals
from dqx_heal.judgement.witnesses.peer_polls import PeerPolls
from dqx_heal.model.fix import Fix
from dqx_heal.model.reasons.words import in_words
from dqx_heal.model.suggestion import first_choices
from dqx_heal.model.violation import Signature
from dqx_heal.settings.probe_settings import Probes
from dqx_heal.values.numbers import as_number


@dataclass
class Rule:
    signature: Signature
    holds: object  # of a row and its table


def rule(function, column, holds, *others, contextual=False, name=None, **arguments):
    name, read = name or f"{column}_{function}", (column, *others)
    return Rule(Signature(name, name, function, arguments, (column,), read, read, contextual), holds)


def matches(column, regex, negate=False):
    def holds(row, _):
        return row[column] is None or bool(re.search(regex, row[column])) != negate

    return rule("regex_match", column, holds, regex=regex, negate=negate)


def listed(column, *allowed):
    return rule(
        "is_in_list", column, lambda row, _: row[column] in (None, *allowed), allowed=[f"'{v}'" for v in allowed]
    )


def present(column):
    return rule("is_not_null", column, lambda row, _: row[column] is not None)


def within(column, low, high):
    def holds(row, _):
        return row[column] is None or low <= (as_number(row[column]) or math.inf) <= high

    return rule("is_in_range", column, holds, min_limit=low, max_limit=high)


def agrees(column, determinant):
    def holds(row, table):
        group = [other[column] for other in table if other[determinant] == row[determinant] and other[column]]
        return row[column] is None or 2 * group.count(row[column]) > len(group)

    return rule("sql_expression", column, holds, determinant, contextual=True, name=f"{column}_by_{determinant}")


def table(header, *lines):
    """Cells are parted by `|`."""
    rows = (zip(header.split("|"), line.split("|"), strict=True) for line in lines)
    return [{"id": str(index)} | {name: cell or None for name, cell in row} for index, row in enumerate(rows)]


def column(name, *values):
    return [{"id": str(index), name: value} for index, value in enumerate(values)]


class Bench:
    """A table under rules. Its rows that break one wait, under their indexes as ids."""

    def __init__(self, rows, *rules, key="id"):
        self.rows, self.rules = rows, rules
        self.probes = Probes()
        broken = [self.violations(row, rows) for row in rows]
        waiting = [
            WaitingRow(str(n), row, names, names)
            for n, (row, names) in enumerate(zip(rows, broken, strict=True))
            if names
        ]
        good = [row for row, names in zip(rows, broken, strict=True) if not names]
        self.sample = Sample({r.signature.id: r.signature for r in rules}, {}, good, [], frozenset({key}))
        self.wait(waiting)

    def violations(self, row, table):
        return tuple(r.signature.id for r in self.rules if not r.holds(row, table))

    def wait(self, waiting):
        """Make these the waiting rows."""
        failing = {}
        for name, signature in self.sample.signatures.items():
            values = Counter(tuple(map(row.cells.get, signature.read)) for row in waiting if name in row.open)
            if values:
                failing[name] = [Failing(dict(zip(signature.read, v, strict=True)), n) for v, n in values.most_common()]
        self.sample = replace(self.sample, waiting=waiting, failing=failing)

    def having(self, **fields):
        self.sample = replace(self.sample, **fields)
        return self

    def told(self, **said):
        return self.having(teaching=replace(self.sample.teaching, **said))

    def trial(self, rows):
        alone = [r for r in self.rules if not r.signature.contextual]
        return [
            frozenset(r.signature.id for r in alone if set(r.signature.read) <= set(row) and not r.holds(row, ()))
            for row in rows
        ]

    def probed(self, peer_sample=None):
        """Run one pass, and return the changed cells of each row that then passes, by its index."""
        self.probing = Probing(self.sample, 0.8, infers=self.probes.enabled)
        self.probing.search(self.trial)
        self.probing.ask_peers(PeerPolls(peer_sample or self.sample, self.probes, {}))
        self.findings = self.probing.conclude(self.trial)
        return self._merged(self.findings.fixes, self.findings.row_fixes)

    def proposed(self, steps):
        fix = Fix(signature=self.rules[0].signature.id, source="model", method="model", steps=steps)
        self.findings = weigh_proposals(self.sample, [fix], self.trial, 0.8)
        return self._merged([found for found in self.findings if isinstance(found, Fix)], [])

    def suggestions(self):
        """Return the last pass's suggestions, by the index of their row."""
        by_row = defaultdict(list)
        for suggestion in self.findings.suggestions:
            by_row[int(suggestion.row_id)].append(suggestion)
        return by_row

    def why_waits(self, index):
        """Return the words for the row's first suggestion."""
        return in_words(self.suggestions()[index][0].why, ())

    def suggested(self):
        """Run one pass, and return the cells of each row's first suggestions."""
        self.probed()
        firsts = {index: first_choices(options) for index, options in self.suggestions().items()}
        return {index: {c: v for s in chosen for c, v in s.cells.items()} for index, chosen in firsts.items() if chosen}

    def patches(self, fixes, row_fixes):
        """Yield each waiting row with what the fixes do to it, as a heal applies them."""
        tabled = {(each.row_id, each.fix.id): each.cells for each in row_fixes}
        for row in self.sample.waiting:
            patch, done, taken = {}, set(), set()
            for fix in fixes:
                applies = fix.signature in set(row.open) - done and row.row_id not in fix.except_rows
                applies = applies and (not fix.other_cells or fix.other_cells.admit(row.cells))
                if applies and (not fix.needs or set(fix.needs) & set(row.open)):
                    cells = tabled.get((row.row_id, fix.id)) if fix.tabled else fix.result(row.cells)
                    if cells:
                        patch |= cells if taken.isdisjoint(fix.columns) else {}
                        done.add(fix.signature)
                        taken.update(fix.columns)
            yield row, patch

    def _merged(self, fixes, row_fixes):
        return {
            int(row.row_id): patch
            for row, patch in self.patches(fixes, row_fixes)
            if patch and not self.violations(row.cells | patch, [*self.sample.good, row.cells | patch])
        }
