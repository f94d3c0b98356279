"""Using the console through Flask's test client, as a browser would."""

import time
from html.parser import HTMLParser
from urllib.parse import urljoin

from tests.service.harness import session


class Page(HTMLParser):
    """A response's words, and its forms as each one's action and the values that it would send."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.response, self.status = client, response, response.status_code
        self.path, self.forms, self.links, self.tags = response.request.path, [], {}, set()
        self._words, self._open = [], None
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, pairs):
        given = dict(pairs)
        self.tags.add(tag)
        self._words.append(" " if tag in ("td", "dd", "span") else "")
        if tag == "form":
            self.forms.append((given["action"], {}))
        elif tag in ("select", "textarea", "a"):
            self._open = tag, given.get("name") or given["href"]
            if tag == "textarea":
                self.forms[-1][1][given["name"]] = ""
        elif tag == "option" and "selected" in given:
            self.forms[-1][1][self._open[1]] = given["value"]
        elif tag == "input" and (given["type"] not in ("radio", "checkbox") or "checked" in given):
            self.forms[-1][1][given["name"]] = given.get("value", "on")

    def handle_endtag(self, tag):
        if tag in ("textarea", "a"):
            self._open = None

    def handle_data(self, data):
        self._words.append(data)
        if self._open and self._open[0] == "textarea":
            self.forms[-1][1][self._open[1]] += data
        elif self._open and self._open[0] == "a":
            self.links.setdefault(data.strip(), self._open[1])

    def submit(self, changes=None, form=1):
        """`form` is its place, or the end of its action's path. Form 0 signs out."""
        if isinstance(form, str):
            paths = [action.partition("?")[0] for action, _ in self.forms]
            form = next(at for at, path in enumerate(paths) if path.endswith(form))
        action, values = self.forms[form]
        sent = self.client.post(action, data=values | (changes or {}), follow_redirects=True)
        return settled(self.client, sent)

    def beside(self, name):
        """The page whose path ends in `name` instead, such as another step of a draft."""
        return visit(self.client, urljoin(self.path, name))

    def follow(self, words):
        return visit(self.client, urljoin(self.path, self.links[words]))


def visit(client, path):
    return settled(client, client.get(path, follow_redirects=True))


def settled(client, response, refreshes=200):
    """The page once it stops refreshing, as it does while a job runs."""
    for _ in range(refreshes):
        if "Refresh" not in response.headers:
            return Page(client, response)
        response = client.get(response.request.full_path, follow_redirects=True)
    raise AssertionError("the job never finished")


class Remote:
    """Stands in for Flask's test client, at a real server. `seconds` adds up its requests' time."""

    def __init__(self, origin, key):
        self._origin, self._session, self.seconds = origin, session(), 0
        visit(self, "/console").submit({"key": key}, form=0)

    def get(self, path, **_):
        return self._send("GET", path)

    def post(self, path, data, **_):
        files = {name: one for name, one in data.items() if isinstance(one, tuple)}
        texts = {name: one for name, one in data.items() if name not in files}
        return self._send("POST", path, data=texts, files=files)

    def close(self):
        self._session.close()

    def _send(self, method, path, **body):
        began = time.perf_counter()
        response = self._session.request(method, self._origin + path, timeout=300, **body)
        self.seconds += time.perf_counter() - began
        response.request.full_path = response.request.path_url
        response.request.path = response.request.path_url.partition("?")[0]
        return response
