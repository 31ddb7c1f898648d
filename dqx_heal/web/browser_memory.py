"""What the app remembers about one browser between two pages: a message to show once, and what was typed."""

import threading
from dataclasses import dataclass, field

from cachetools import TTLCache

BROWSER_COOKIE = "dqx_heal_browser"
MAX_BROWSERS = 1000
KEPT_SECONDS = 8 * 3600


@dataclass(frozen=True)
class Notice:
    """A message for the top of the next page."""

    text: str
    is_problem: bool = False
    can_apply: bool = False  # whether to offer "Apply my decisions"
    problems: dict[str, str] = field(default_factory=dict)  # by the name of an input: what is wrong with its text


@dataclass
class Memory:
    notice: Notice | None = None
    drafts: dict[tuple[str, str], str] = field(default_factory=dict)  # unsaved inputs, by dataset and name
    last_marks: dict[str, str | None] = field(default_factory=dict)  # by dataset: the row that was marked last

    def take_notice(self) -> Notice | None:
        notice, self.notice = self.notice, None
        return notice


class Memories:
    """The `Memory` of each browser. It is kept in the app's process, so that no value gets into a cookie or a URL."""

    def __init__(self) -> None:
        self._by_browser: TTLCache[str, Memory] = TTLCache(MAX_BROWSERS, KEPT_SECONDS)
        self._lock = threading.Lock()

    def of(self, browser: str) -> Memory:
        with self._lock:
            memory = self._by_browser.get(browser) or Memory()
            self._by_browser[browser] = memory  # storing it again restarts KEPT_SECONDS
            return memory
