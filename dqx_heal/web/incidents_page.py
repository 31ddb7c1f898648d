"""The page "Incidents": deliveries that differ from the earlier ones, and what a person can do about each."""

from datetime import UTC
from typing import Any

from starlette.responses import Response

from dqx_heal.errors import ReviewError
from dqx_heal.healing.view import DatasetView
from dqx_heal.incidents.incident import Incident
from dqx_heal.incidents.incident_log import close_as_expected, describe_short_history, list_incidents
from dqx_heal.incidents.producer_note import as_row, headline
from dqx_heal.model.rule_wording import counted
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.visit import Visit, go_to

SHOWN_CLOSED = 20


def incidents(visit: Visit) -> Response:
    views = visit.site.views().values()
    shown = [_shown(incident, view) for view in views for incident in list_incidents(view.tables, include_closed=True)]
    shown.sort(key=lambda incident: incident["since"], reverse=True)
    return visit.page(
        "incidents",
        open=[incident for incident in shown if incident["status"] == "open"],
        closed=[incident for incident in shown if incident["status"] != "open"][:SHOWN_CLOSED],
        too_new=[view.name for view in views if describe_short_history(view.tables)],
    )


def _shown(incident: Incident, view: DatasetView) -> dict[str, Any]:
    withdrawable = incident.deliveries if view.dataset.source else ()  # another job's deliveries are not ours to take
    return as_row(incident, view.name, view.dataset) | {"headline": headline(incident), "withdrawable": withdrawable}


def _find_open(visit: Visit, view: DatasetView) -> Incident:
    for incident in list_incidents(view.tables):
        if incident.id == visit.text("incident"):
            return incident
    raise ReviewError("Someone has closed this incident in the meantime.")


def close_incident(visit: Visit) -> Response:
    view = visit.view()
    incident = _find_open(visit, view)
    rows = counted(sum(delivery.rows for delivery in incident.deliveries))
    effect = f"Its {rows} are trusted from the next run on. " if incident.casts_doubt else ""
    details = [f"{headline(incident)}.", f"{effect}Later files with the same change raise no incident."]
    if question := visit.ask_first("Was this change meant?", details, "Yes, close the incident"):
        return question
    close_as_expected(view.tables, incident.id, visit.who, visit.text("why").strip())
    return visit.go_back(Notice(f"Closed as meant. {' '.join(details)}"))


def withdraw_delivery(visit: Visit) -> Response:
    view = visit.view()
    delivery = next((each for each in _find_open(visit, view).deliveries if each.id == visit.text("delivery")), None)
    if delivery is None or not view.dataset.source:
        raise ReviewError("This file can no longer be withdrawn here.")
    details = [
        f"Its {counted(delivery.rows)} leave the table and the Inbox. Older rows that they replaced come back.",
        "Later files stay. A corrected file is loaded as usual.",
    ]
    if question := visit.ask_first(f"Withdraw {delivery.name}?", details, "Withdraw it"):
        return question
    file = f"./{delivery.name}" if delivery.name.startswith("-") else delivery.name  # or it would read as an option
    options = [f"--at={delivery.at.astimezone(UTC).isoformat(' ')}", f"--who={visit.who}", "--yes"]
    visit.site.commands.start(f"Withdrawing {delivery.name}", visit.who, ["withdraw", view.name, file, *options])
    return go_to("/activity")
