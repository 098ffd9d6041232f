"""One line for each entry's table: what it has had, and what is wrong with it.

Its history, quarantine, checks and sinks are part of that line. A problem is what someone must act on. Broken rules,
quarantined rows and a delivery that waits are what the entry asks for, so they are only counted.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sdp_meta.operations.estate import RecordedEstate
from sdp_meta.operations.events import ENDS_OF_AN_UPDATE, RECENT
from sdp_meta.operations.history import NO_OP, Histories, Load, TableRun
from sdp_meta.operations.monitors import moment
from sdp_meta.operations.records import Records, Row, Unreadable, answers
from sdp_meta.plan import Plan, Table
from sdp_meta.plan.datasets import Entry, Target
from sdp_meta.plan.replays import open_rows, replayed_beside
from sdp_meta.sql.names import quote

NEVER_RAN = "It has never been updated."
# How the ledger notes a rule of a snapshot, which has no expectations.
_BROKEN_IN_A_DELIVERY = re.compile(r"(\d+) of \d+ rows break the rule (.*?)(?:, and are dropped)?\.", re.DOTALL)
_STATES = (
    *("failed", "stopped", "refused", "unknown", "stale", "shrunk", "breached", "skipped", "never ran"),
    *("paused", "ok"),
)
"""In the order in which they are shown: causes before their effects."""
_BREACHES = {"fresh_within": "stale", "max_shrink_percent": "shrunk"}
_ENDINGS = {"FAILED": "failed", "STOPPED": "was stopped", "SKIPPED": "was skipped, since what it reads failed"}


@dataclass(frozen=True, kw_only=True)
class TableHealth:
    table: str
    group: str
    paused: bool = False
    unreadable: bool = False
    """Its event log or its ledger could not be read."""
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()
    """What could not be judged, and why a delivery waits."""
    last_update: datetime | None = None
    last_status: str | None = None
    last_data: datetime | None = None
    rows: int | None = None
    """Of its last input."""
    broken_rules: Mapping[str, int] = field(default_factory=dict)
    """In that input."""
    quarantined: int | None = None
    """The open rows. None if it has no quarantine, or they could not be counted."""
    breached_checks: Sequence[str] = ()
    waiting: Sequence[str] = ()
    refused: Sequence[str] = ()
    trend: Sequence[Load] = ()

    @property
    def healthy(self) -> bool:
        return not self.problems

    @property
    def is_notable(self) -> bool:
        return bool(self.notes or self.broken_rules or self.quarantined or self.waiting)

    @property
    def state(self) -> str:
        if self.healthy:
            return "paused" if self.paused else "ok"
        if self.last_status in ("failed", "stopped", "skipped"):
            return self.last_status
        if self.refused:
            return "refused"
        if NEVER_RAN in self.problems:
            return "never ran"
        return _BREACHES.get(self.breached_checks[0], "breached") if self.breached_checks else "unknown"

    def as_data(self) -> dict[str, Any]:
        times = {name: value.isoformat() for name, value in vars(self).items() if isinstance(value, datetime)}
        trend = [vars(load) | {"at": load.at.isoformat()} for load in self.trend]
        verdict = {"table": self.table, "healthy": self.healthy, "state": self.state}
        return verdict | vars(self) | times | {"trend": trend}


def health_of(plan: Plan, records: Records, *, now: datetime) -> list[TableHealth]:
    """Trouble comes first, and then what is worth a look."""
    estate = RecordedEstate(plan, records, sorted({entry.group for entry in plan.entries}), now)
    families: dict[Entry, list[Target]] = {}
    for target in plan.targets:
        families.setdefault(target.entry, []).append(target)
    protected = [table.name for table in plan.tables if table.column_masks or table.row_filter]
    hiding = {*protected, *plan.feeding(protected), *plan.fed_by(protected)}
    counts = _open_counts(estate)
    lines = (_Line(estate, family, counts, hiding).health() for family in families.values())
    return sorted(
        lines,
        key=lambda each: (_STATES.index(each.state), each.healthy and not each.is_notable, each.group, each.table),
    )


def _open_counts(estate: RecordedEstate) -> Mapping[str, list[Row] | Unreadable]:
    plan, sources, empty = estate.plan, {}, {}

    def exists(table: Table | None) -> bool:
        runs = estate.histories(table).runs_of(table) if table else ()
        return any(run.worst.status == "COMPLETED" or run.written for run in runs)

    for table in plan.tables:
        if table.role == "quarantine" and exists(table):
            if estate.records.is_known_empty(table.name):
                empty[table.name] = [{"open": 0}]
                continue
            rows = open_rows(plan, table) if exists(replayed_beside(plan, table)) else quote(*table.name.split("."))
            sources[table.name] = f"SELECT count(*) AS open FROM {rows}"
    return empty | answers(estate.records.select, sources)


class _Line:
    def __init__(
        self,
        estate: RecordedEstate,
        family: Sequence[Target],
        counts: Mapping[str, list[Row] | Unreadable],
        hiding: Collection[str],
    ) -> None:
        self._estate, self._family = estate, family
        self._tables = [each for each in family if isinstance(each, Table)]
        self._main = next(each for each in self._tables if each.role == "main")
        self._loaded = next((each for each in self._tables if each.role == "history"), self._main)
        self._histories: Histories = estate.histories(self._main)
        self._count = next((counts[each.name] for each in self._tables if each.name in counts), None)
        self._hides_values = any(each.name in hiding for each in family)
        self._problems: list[str] = []
        self._notes: list[str] = []

    def health(self) -> TableHealth:
        history, is_paused = self._histories.of(self._loaded), self._main.entry.paused
        self._problems += (blind := self._estate.blind_spots(self._loaded))
        status = self._status() if not blind else None
        judged = list(self._estate.judged(self._loaded))
        self._problems += [each.message for each in judged if each.is_breach]
        self._notes += [each.message for each in judged if not each.is_breach]
        checks = [*(each.check for each in judged if each.is_breach), *self._breached_checks()]
        waiting, refused = self._deliveries()
        quarantined = self._quarantined()
        with_rows = [each for each in history.trend if each.rows]
        last = history.inputs[-1] if history.inputs else with_rows[-1] if with_rows else None
        # Pausing is how a broken source is set aside, so what was wrong before is no longer trouble.
        problems = blind if is_paused else self._problems
        return TableHealth(
            table=self._main.name,
            group=self._main.entry.group,
            paused=is_paused,
            unreadable=bool(blind),
            problems=problems,
            notes=[*self._notes, *(each for each in self._problems if each not in problems)],
            last_update=history.runs[-1].at if history.runs else None,
            last_status=status,
            last_data=history.last_data,
            rows=last.rows if last else None,
            broken_rules=self._broken_rules(history.runs),
            quarantined=quarantined,
            breached_checks=checks,
            waiting=waiting,
            refused=refused,
            trend=history.trend[-RECENT:],
        )

    def _status(self) -> str | None:
        """While an update is under way, the one before it counts."""
        histories, latest = self._histories, self._histories.latest
        going = latest.update_id if latest and latest.state not in ENDS_OF_AN_UPDATE else None
        runs, statuses = histories.runs_of(self._loaded), list[str]()
        for target in self._family:
            ended = [run for run in histories.runs_of(target) if run.has_ended or run.update_id != going]
            if ended and (failure := self._failure(target, ended[-1], has_cause=bool(statuses))):
                statuses.append(ended[-1].worst.status.lower() if ended[-1].has_failed else "stopped")
                self._problems.append(failure)
        stillborn = [each for each in histories.log.updates if each.update_id != going][-1:]
        for update in (each for each in stillborn if each.state == "FAILED" and not each.has_run and not statuses):
            statuses.append("failed")
            cause = self._shown(update.error, hides_values=False)
            self._problems.append(f"The update at {moment(update.at)} failed before any flow ran. {cause}".strip())
        if not runs:
            self._problems.append(NEVER_RAN)
        if statuses or not runs:
            return next(iter(sorted(statuses)), None)
        return "completed" if runs[-1].has_ended else "running"

    def _failure(self, target: Target, run: TableRun, *, has_cause: bool) -> str | None:
        flow = run.worst
        if (run.has_ended and not run.has_failed) or (has_cause and flow.status == "SKIPPED"):
            return None
        subject = "Its flow" if target is self._loaded and len(run.flows) == 1 else f"The flow {flow.flow}"
        cause = self._shown(flow.error, hides_values=self._hides_values)
        return f"{subject} {_ENDINGS.get(flow.status, 'did not finish')}, at {moment(flow.at)}. {cause}".strip()

    @staticmethod
    def _shown(error: str | None, *, hides_values: bool) -> str:
        """An error of Databricks' may quote a row, and this goes into pages and chats."""
        if error and hides_values:
            return "Its error is in the event log: a column mask or a row filter covers this data."
        return (error or "").strip().partition("\n")[0][:500]

    def _breached_checks(self) -> Iterator[str]:
        for table in (each for each in self._tables if each.role == "check_summary"):
            runs = [run for run in self._histories.runs_of(table) if run.worst.status == "COMPLETED"]
            # A view that needed no refresh may have no counts.
            for run in [run for run in runs if run.worst.judged or run.worst.technique != NO_OP][-1:]:
                for name in run.broken:
                    self._problems.append(f"The check {name} is breached. See {table.name}.")
                    yield name

    def _deliveries(self) -> tuple[list[str], list[str]]:
        if not (account := self._estate.ledgers.accounts.get(self._loaded.feed_name or "")):
            return [], []
        from sdp_meta.deliveries.ledger import lines_of

        lines = list(lines_of(account))
        stuck = {each.problem for each in account.deliveries if each.problem}
        self._problems += [line.reason or "" for line in lines if line.status == "refused" or line.reason in stuck]
        if account.is_rebuilding and not account.problem:
            self._problems.append(f"A rebuild or a full refresh of {account.table} has not finished.")
        waiting = [line for line in lines if line.status in ("waiting", "admitted")]
        self._notes += [line.reason for line in waiting[:1] if line.reason and line.reason not in stuck]
        refused = [line.version or "all" for line in lines if line.status == "refused"]
        return [line.version or "" for line in waiting], refused

    def _quarantined(self) -> int | None:
        if isinstance(self._count, Unreadable):
            self._problems.append(f"Its quarantined rows could not be counted. {self._count.reason}")
            return None
        return self._count[0]["open"] if self._count else None

    def _broken_rules(self, runs: Sequence[TableRun]) -> dict[str, int]:
        account = self._estate.ledgers.accounts.get(self._loaded.feed_name or "")
        if account and account.last_applied:
            found = filter(None, map(_BROKEN_IN_A_DELIVERY.fullmatch, account.last_applied.notes))
            return {each[2]: int(each[1]) for each in found}
        judged = [run for run in runs if any(flow.judged for flow in run.flows)]
        return dict(judged[-1].broken) if judged else {}
