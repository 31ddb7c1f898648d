"""The app's routes, and the checks that every request goes through."""

import secrets
from collections.abc import Awaitable, Callable
from importlib.resources import files
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dqx_heal.errors import BusyError, HealError, ReviewError
from dqx_heal.review.conflicts import ConflictError
from dqx_heal.web import (
    activity,
    applying,
    cause,
    confirm_page,
    deciding,
    duplicates_page,
    inbox_page,
    incidents_page,
    playbook_page,
    rows_page,
    spot_checks,
    story,
    teach,
    values_page,
)
from dqx_heal.web.access import MAX_NAME, NAME_COOKIE, matches_secret
from dqx_heal.web.browser_memory import BROWSER_COOKIE, Notice
from dqx_heal.web.plain_words import ACTIONS, describe_refusal
from dqx_heal.web.shared_site import Site
from dqx_heal.web.visit import Visit, go_to, url

Page = Callable[[Visit], Response]
MAX_FORM_BYTES = 2_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def change_name(visit: Visit) -> Response:
    """Remember in a cookie the name under which this browser's decisions are recorded."""
    response = visit.go_back()
    name = quote(visit.text("name").strip()[:MAX_NAME])
    response.set_cookie(NAME_COOKIE, name, max_age=365 * 86_400, httponly=True, samesite="lax")
    return response


PAGES: dict[str, Page] = {
    "/": inbox_page.inbox,
    "/cause": cause.open_cause,
    "/values": values_page.values,
    "/rows": rows_page.rows,
    "/duplicates": duplicates_page.duplicates,
    "/confirm": confirm_page.confirm,
    "/incidents": incidents_page.incidents,
    "/teach": teach.teach,
    "/playbook": playbook_page.offer_entry,
    "/activity": activity.activity,
    "/progress": applying.progress,
    "/spot-check": spot_checks.spot_check,
    "/find": story.find,
    "/report": inbox_page.report,
    "/report.css": inbox_page.report_css,
}
FORMS: dict[str, Page] = {
    "/save-values": values_page.save_values,
    "/take-back-answer": values_page.take_back_answer,
    "/decide": deciding.decide_rows,
    "/withdraw": deciding.withdraw_decision,
    "/mark-suggestion": confirm_page.mark_suggestion,
    "/take-back-mark": confirm_page.take_back_a_mark,
    "/close-incident": incidents_page.close_incident,
    "/withdraw-delivery": incidents_page.withdraw_delivery,
    "/heal": applying.start_heal,
    "/check": applying.start_first_run,
    "/undo": applying.start_undo,
    "/remove-rule": applying.remove_standing_rule,
    "/try": teach.preview_answer,
    "/forget": teach.stop_using_lesson,
    "/keep": playbook_page.add_entry,
    "/mark": spot_checks.mark_row,
    "/name": change_name,
    "/search": story.find,  # for a sensitive key, which must not appear in an address
}


def build_app(site: Site) -> Starlette:
    async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
        refusal = site.access.refusal(request)
        request.state.browser = request.cookies.get(BROWSER_COOKIE) or secrets.token_urlsafe(16)
        response = PlainTextResponse(refusal, 403) if refusal else await call_next(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if BROWSER_COOKIE not in request.cookies:
            response.set_cookie(BROWSER_COOKIE, request.state.browser, httponly=True, samesite="lax")
        return response

    def problem(request: Request, error: Exception) -> Response:
        return _problem_page(Visit(site, request, ImmutableMultiDict()), error)

    routes = [Route(path, _endpoint(site, page)) for path, page in PAGES.items()]
    routes += [Route(path, _endpoint(site, page), methods=["POST"]) for path, page in FORMS.items()]
    return Starlette(
        routes=[*routes, Mount("/static", StaticFiles(directory=str(files("dqx_heal.web") / "static")))],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={HTTPException: problem, Exception: problem},
    )


def _endpoint(site: Site, page: Page) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        visit = Visit(site, request, request.query_params)
        if "token" in request.query_params or not site.access.is_signed_in(request):
            return _sign_in(visit)
        if request.method == "POST":
            visit = Visit(site, request, await _read_form(site, request))
            visit.keep_drafts()
        return await run_in_threadpool(_run_page, page, visit)

    return answer


def _run_page(page: Page, visit: Visit) -> Response:
    """Run a page's function. If it refuses the request, go back to the form, which still has all that was typed."""
    try:
        return page(visit)
    except ConflictError as conflict:
        return _offer_to_replace(visit, conflict)
    except (ReviewError, BusyError) as error:
        if visit.request.method == "GET" and not visit.text("back"):
            return _problem_page(visit, error)
        problems = error.problems if isinstance(error, deciding.TypedValueError) else {}
        return visit.go_back(Notice(describe_refusal(error), is_problem=True, problems=problems))
    except HealError as error:
        return _problem_page(visit, error)


def _offer_to_replace(visit: Visit, conflict: ConflictError) -> Response:
    details = [conflict.problem]
    if earlier := conflict.earlier:
        details = [
            f"{earlier['who']} has already {ACTIONS[earlier['action']]} rows that you chose.",
            cause.describe_rest(visit),
        ]
    field = "replaces", conflict.decision_id  # which the form sends if the person agrees
    return visit.ask("Replace their decision with yours?", [*details, "Yours is not saved yet."], "Replace it", field)


async def _read_form(site: Site, request: Request) -> ImmutableMultiDict[str, object]:
    """Read a posted form, after checking its size and that one of our pages sent it."""
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or int(length) > MAX_FORM_BYTES:
        raise HTTPException(413, f"A form must state its length, which may be {MAX_FORM_BYTES:,} bytes at most.")
    form = await request.form(max_files=0, max_fields=5000)
    if not matches_secret(str(form.get("form_token", "")), site.access.form_token(request)):
        raise HTTPException(
            403, "This form is from another site, or from before the app restarted. Load its page again."
        )
    return ImmutableMultiDict(form.multi_items())


def _sign_in(visit: Visit) -> Response:
    """Swap the token for a cookie, and redirect, so that the token is not passed on with a link."""
    access = visit.site.access
    request = visit.request
    query = [(name, value) for name, value in visit.fields.multi_items() if name != "token"]
    path = request.url.path if request.url.path in PAGES else "/"
    if not matches_secret(visit.text("token").strip(), access.token):
        return visit.page("sign_in", 401, wrong="token" in visit.fields, to=path, again=query)
    # A field called `path` would clash with the first argument of `url`.
    response = go_to(url(path, **{name: visit.texts(name) for name, _ in query if name != "path"}))
    response.set_cookie(access.cookie, access.session, httponly=True, samesite="lax")
    return response


def _problem_page(visit: Visit, error: Exception) -> Response:
    def page(status: int, title: str, message: str) -> Response:
        return visit.page("problem", status, title=title, message=message, back=visit.back)

    if isinstance(error, HTTPException):
        return page(error.status_code, "That did not work", error.detail)
    if isinstance(error, ReviewError):
        return page(400, "That did not work", str(error))
    message = str(error) if isinstance(error, HealError) else "The terminal that started the app shows the cause."
    return page(500, "This page cannot be shown", message)
