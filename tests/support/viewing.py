"""The real viewer on a free port, and ways to read its pages without a browser."""

import html
import re
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from openeval.cli.viewer.server import ViewerServer


class Answer:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def html(self):
        return self.body.decode()

    @property
    def text(self):
        """What a reader sees, on one line."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    @property
    def links(self):
        found = re.findall(r'(?:href|hx-get)="(/[^"]*)"', re.sub("<form[^>]*>", "", self.html))
        return [html.unescape(each).partition("#")[0] for each in found]

    def link(self, label):
        """The address of the first link whose text begins so."""
        return html.unescape(re.search(f'href="([^"]*)"[^>]*>{re.escape(label)}', self.html)[1])


class Viewer:
    def __init__(self, url):
        self.url, _, self.token = url.partition("?token=")
        self.origin = self.url.rstrip("/")

    def link(self, path=""):
        """An address that lets a browser in."""
        return f"{self.url}{path}{'&' if '?' in path else '?'}token={self.token}"

    def ask(self, method, path, body=None, **headers):
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request(
                method, path, body, {"Authorization": f"token {self.token}"} | headers
            )
            return Answer(connection.getresponse())

    def get(self, path, status=200, **query):
        answer = self.ask("GET", f"{path}?{urlencode(query, True)}" if query else path)
        assert answer.status == status, f"{path}: {answer.text}"
        return answer

    def follow(self, path, status=200):
        """Like `get`, through any redirect."""
        moved = self.ask("GET", path).headers["Location"]
        return self.get(moved or path, status)

    def override(self, **form):
        return self.ask("POST", "/override", urlencode(form), Origin=self.origin)

    def crawl(self, start, follow=lambda link: True, each_kind=2):
        """Follows links. Pages with one path and the same names in their query are of a kind."""
        waiting, seen, kinds = [start], {start}, {}
        while waiting:
            answer = self.get(path := waiting.pop(0))
            yield path, answer
            for link in answer.links if "html" in answer.headers["Content-Type"] else ():
                kind = kinds.setdefault(re.sub(r"=[^&]*", "", link), [])
                if link not in seen and len(kind) < each_kind and follow(link):
                    seen.add(link)
                    kind.append(link)
                    waiting.append(link)


@contextmanager
def viewing(session, prepared=False):
    with ViewerServer(session, 0) as server:
        if prepared:
            server.preparing.join()
        serving = threading.Thread(target=server.serve_until_interrupted, daemon=True)
        serving.start()
        try:
            yield Viewer(server.url)
        finally:
            server.stop()
            serving.join()
