"""The sweep's part for the console: every page that links and forms lead to, as an admin.

A form is sent once, as it stands but for what `TYPED` gives, and its time includes any job that it
starts and the page that it leads to. There is no network: this is Flask's test client.
"""

import time
from collections import deque
from urllib.parse import urljoin, urlsplit

from werkzeug.exceptions import HTTPException

from loantree_service.store import clock
from tests.service.console.browsing import Page

CONSOLE = "/console"
FIRST = "/handover", "/data/outcome", "/tree/grow", "/tree/leaf", "/tree/question", "/tree/branch"
"""Forms that lead to further pages, and need a draft that no other form has spoilt."""

LAST = "/models/<version>", "/withdrawal", "/second-person", "/delete", "/sign-out", "/sign-in"
"""Forms that end what others need, in the order in which they can be sent."""

MOST_STEPS = 2000
MOST_SECONDS = 300
TYPED = {
    "/decisions": {"name": "Ann Lee"},
    "/decisions/<id>": {"decision": "declined", "reasons": "Unable to verify income"},
    "/decisions/<id>/amendment": {"input.monthly_debt": "123"},
    "/decisions/<id>/booking": {"booked": str(clock.today()), "amount": "9000"},
    "/decisions/<id>/outcome": {"repaid": "true"},
    "/decisions/<id>/hold": {"note": "Complaint"},
    "/workbench/<id>/data/columns": {"column": "housing"},
    "/workbench/<id>/data/outcome": {
        "value": ["Fully Paid", "Charged Off", "Current"],
        "is-0": "good",
        "is-1": "bad",
        "is-2": "ignore",
        "way": "repaid",
    },
    "/workbench/<id>/tree/leaf": {"decision": "referred"},
}
UPLOADED = {
    "/files": "new.csv",
    "/workbench/from-file": "book.csv",
    "/workbench/<id>/data/upload": "book.csv",
}


class Tour:
    def __init__(self, app, folder, key, median_seconds):
        self._client, self._folder, self._median = app.test_client(), folder, median_seconds
        self._urls, self._typed = app.url_map.bind("localhost"), TYPED | {"/sign-in": {"key": key}}
        self._links, self._forms, self._last = deque(), deque(), []
        self._seen, self._timed = set(), set()

    def times(self, link, *paths):
        """Of each rule that can be reached from these pages, once the `link` has signed in."""
        yield from self._follow(link)
        yield from self._send(*self._forms.pop())
        self._links.extend(paths)
        for _ in range(MOST_STEPS):
            if self._links:
                yield from self._follow(self._links.popleft())
            elif self._forms:
                yield from self._send(*self._forms.popleft())
        self._last.append((f"{CONSOLE}/sign-in", f"POST {CONSOLE}/sign-in"))
        for end in LAST:
            for path, rule in (one for one in self._last if one[1].endswith(end)):
                yield from self._send(path, rule)

    def _rule(self, method, path):
        try:
            return f"{method} {self._urls.match(urlsplit(path).path, method, True)[0].rule}"
        except HTTPException:
            return None

    def _open(self, path):
        return self._settled(self._client.get(path, follow_redirects=True))

    def _follow(self, path):
        self._read(response := self._open(path))
        if response.status_code == 200 and (rule := self._rule("GET", path)) not in self._timed:
            self._timed.add(rule)
            yield rule, self._median(lambda: self._client.get(path).close())

    def _send(self, path, rule):
        """The page is opened again, since another form may have changed what it shows."""
        forms = [] if rule in self._timed else Page(self._client, self._open(path)).forms
        for action, given in forms:
            if "csrf" not in given or self._rule("POST", action) != rule:
                continue
            short = rule.removeprefix(f"POST {CONSOLE}")
            values = given | self._typed.get(short, {})
            if short in UPLOADED:
                values["file"] = (self._folder / UPLOADED[short]).open("rb"), UPLOADED[short]
            started = time.perf_counter()
            response = self._settled(self._client.post(action, data=values, follow_redirects=True))
            seconds = time.perf_counter() - started
            if response.status_code == 200:
                self._timed.add(rule)
                self._read(response)
                yield rule, seconds
                return

    def _settled(self, response):
        deadline = time.monotonic() + MOST_SECONDS
        while "Refresh" in response.headers:
            assert time.monotonic() < deadline, response.request.path
            time.sleep(0.2)
            response = self._client.get(response.request.full_path, follow_redirects=True)
        return response

    def _read(self, response):
        """Queue each link and form of a kind that is new, or that is new for this kind of page."""
        if response.mimetype != "text/html":
            return response.close()
        page = Page(self._client, response)
        here = self._rule("GET", page.path)
        shown = urlsplit(page.path).path.partition("/workbench/")[2].partition("/")[0]  # the draft
        for link in (urljoin(page.path, one) for one in page.links.values()):
            rule = self._rule("GET", link)
            if rule and link.startswith(CONSOLE) and (shown or rule not in self._timed):
                self._links.extend([link] * self._is_new(shown or here, rule))
        for action, values in page.forms:
            rule = "csrf" in values and self._rule("POST", action)
            if rule and self._is_new(page.path, rule):
                waiting = self._last if rule.endswith(LAST) else self._forms
                place = 0 if rule.endswith(FIRST) else len(waiting)
                waiting.insert(place, (response.request.full_path, rule))
        return None

    def _is_new(self, *step):
        new = step not in self._seen
        self._seen.add(step)
        return new
