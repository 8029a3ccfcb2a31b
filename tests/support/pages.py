"""Reading the console's pages and sending its forms, without a browser."""

from html.parser import HTMLParser

from tests.support.logins import new_admin


class Page(HTMLParser):
    def __init__(self, answer):
        super().__init__()
        self.status, self.headers, self.html = answer.status_code, answer.headers, answer.text
        self.elements, self._open = [], []
        self.feed(answer.text)

    def handle_starttag(self, tag, attributes):
        self.elements.append(element := {**dict(attributes), "tag": tag, "text": ""})
        if tag not in ("input", "meta", "link", "img", "br"):
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag, f"</{tag}> closes something else"

    def handle_data(self, data):
        for element in self._open:
            element["text"] += data

    def all(self, **wanted):
        return [each for each in self.elements if wanted.items() <= each.items()]

    def one(self, **wanted):
        [found] = self.all(**wanted)
        return found

    def text(self, **wanted):
        return " ".join(self.one(**wanted or {"tag": "main"})["text"].split())

    @property
    def addresses(self):
        kinds = ("href", "src", "action", "data-poll", "data-once")
        found = {each[kind] for each in self.elements for kind in kinds if kind in each}
        return {address for address in found if not address.startswith("#")}


class Visitor:
    def __init__(self, gate, client, *, root="", **admin):
        self.client, self.root = client, root
        self.csrf = new_admin(gate, client, root=root, **admin)

    def get(self, path, **query):
        return Page(self.client.get(self.root + path, params=query or None))

    def post(self, path, fields=(), **more):
        data = {"csrf_token": self.csrf, **dict(fields), **more}
        return Page(self.client.post(self.root + path, data=data))

    def submit(self, path, fields=(), **more):
        """Load a form, and send it with the key that it carries."""
        return self.post(path, fields, key=self.get(path).one(name="key")["value"], **more)
