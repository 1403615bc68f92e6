"""Reading a report back, as a browser would."""

import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree


class Page(HTMLParser):
    """A report's tags, paragraphs, tables by caption, and the text in each plot."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.paragraphs, self.tables, self.plots = set(), [], [], {}, []
        self._text, self._caption, self._style = "", "", None
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.add(tag)
        self.addresses += [attrs[name] for name in ("src", "href") if name in attrs]
        self._text, self._style = "", attrs.get("class")
        if tag == "tr":
            self.tables.setdefault(self._caption, []).append([])
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attrs["src"].partition(",")[2]))
            self.plots.append(["".join(text.itertext()) for text in svg.findall(".//{*}text")])

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        if tag == "p":
            self.paragraphs.append((self._style, self._text))
        elif tag == "figcaption":
            self._caption = self._text
        elif tag in ("th", "td"):
            self.tables[self._caption][-1].append(self._text)

    def styled(self, style):
        return [text for own, text in self.paragraphs if own == style]

    def table(self, caption_start):
        (rows,) = (rows for caption, rows in self.tables.items() if caption.startswith(caption_start))
        return rows

    @property
    def methods(self):
        return self.styled("plain")[-1]

    @property
    def notices(self):
        return " ".join(self.styled("notice"))
