"""`Visit`: the argument of every page function. It reads the request's fields and builds the response."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from dqx_heal.healing.view import DatasetView
from dqx_heal.review.decisions import new_id
from dqx_heal.web.browser_memory import Memory, Notice
from dqx_heal.web.shared_site import Site
from dqx_heal.web.templating import TEMPLATES

SHOWN_PREFIX = "shown:"  # each input NAME has a hidden input shown:NAME, which holds its initial text
MAX_DIGITS = 9  # of a number in an address, so that it fits SQL's integers


@dataclass(frozen=True)
class Visit:
    """One request."""

    site: Site
    request: Request
    fields: ImmutableMultiDict[str, Any]  # of the query, or of a posted form

    @property
    def who(self) -> str:
        return self.site.access.reviewer(self.request)

    @property
    def memory(self) -> Memory:
        return self.site.memories.of(self.request.state.browser)

    @property
    def back(self) -> str:
        """The page that a form came from if that is on this site, and the inbox otherwise."""
        address = self.text("back")
        is_on_this_site = address[:1] == "/" and address[1:2].isalpha()  # `//example.com` is not
        return address if is_on_this_site else "/"

    def text(self, name: str) -> str:
        return str(self.fields.get(name, ""))

    def texts(self, name: str) -> list[str]:
        return [*map(str, self.fields.getlist(name))]

    def number(self, name: str, least: int = 1) -> int:
        """Return a whole number, such as a page. Anything else reads as `least`."""
        given = self.text(name)
        return max(int(given), least) if given.isdecimal() and len(given) <= MAX_DIGITS else least

    def view(self) -> DatasetView:
        views = self.site.views()
        name = self.text("dataset")
        if name not in views:
            raise HTTPException(404, f"There is no dataset “{name}”.")
        # A remote table stays as it was at its first `stamp()` in this request, so ask for the journal's first.
        # Otherwise a pass could close after we read the rows, and `decide` would record that the person saw it.
        views[name].tables.journal.records.table.stamp()
        return views[name]

    def view_or_fullest(self) -> DatasetView | None:
        """Return the dataset that was asked for or, for a link from the menu, the one in which most rows wait."""
        if self.text("dataset"):
            return self.view()
        views = self.site.views().values()
        return max(views, key=lambda view: sum(cause.rows for cause in self.site.snapshot(view).causes), default=None)

    # What was typed

    def changed_inputs(self) -> dict[str, str]:
        """Return the text of each input that differs from what the page showed, by its name."""
        names = [name.removeprefix(SHOWN_PREFIX) for name in self.fields if name.startswith(SHOWN_PREFIX)]
        return {name: self.text(name) for name in names if self.text(name) != self.text(SHOWN_PREFIX + name)}

    def keep_drafts(self) -> None:
        """Remember what was typed, so that the page still has it after a refusal, a question or another row's save."""
        self.drop_drafts(*(name.removeprefix(SHOWN_PREFIX) for name in self.fields))
        self.memory.drafts |= {(self.text("dataset"), name): text for name, text in self.changed_inputs().items()}

    def drop_drafts(self, *names: str) -> None:
        drafts = self.memory.drafts
        for name in names:
            drafts.pop((self.text("dataset"), name), None)

    # Responses

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        access = self.site.access
        memory = self.memory
        dataset = values.get("dataset")
        shared = {
            "site": self.site,
            "path": self.request.url.path,
            "who": self.who,
            "name_is_fixed": bool(access.proxy_user(self.request)),
            "form_token": access.form_token(self.request) if access.is_signed_in(self.request) else None,
            "notice": None if template == "progress" else memory.take_notice(),
            "drafts": {name: text for (typed_in, name), text in [*memory.drafts.items()] if typed_in == dataset},
            "new_id": new_id,
            "url": url,
        }
        return HTMLResponse(TEMPLATES.get_template(f"{template}.html.jinja").render(shared | values), status)

    def go_back(self, notice: Notice | None = None, anchor: str = "") -> Response:
        """Return to the page that the form came from, which shows the notice once."""
        self.memory.notice = notice
        return go_to(self.back + (f"#{anchor}" if anchor else ""))

    def fields_to_resend(self) -> list[tuple[str, Any]]:
        """Return the posted fields, for a page that asks a question and then posts them again."""
        return [(name, value) for name, value in self.fields.multi_items() if name != "form_token"]

    def ask(self, question: str, details: list[str], button: str, answer: tuple[str, str], **more: Any) -> Response:
        """Return a page with a question. Its button posts the form again, with the `answer` as a further field."""
        again = [*self.fields_to_resend(), answer]
        return self.page(
            "question", question=question, details=details, button=button, back=self.back, again=again, **more
        )

    def ask_first(self, question: str, details: list[str], button: str, **more: Any) -> Response | None:
        """Return a page that asks the person to confirm the form, or None if they have confirmed this very question."""
        if question in self.texts("confirmed"):
            return None
        return self.ask(question, details, button, ("confirmed", question), **more)


def url(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{path}?{given}" if given else path


def go_to(address: str) -> Response:
    return RedirectResponse(address, 303)
