"""An editor for tests: pygls's client, which talks to a real `choice lsp` over standard input and output."""

import asyncio
import re
import sys
from collections import defaultdict

from lsprotocol import types
from pygls.lsp.client import LanguageClient

COMMAND = [sys.executable, "-c", "from choicelang.cli import main; main()", "lsp"]
HANG = 300  # seconds, after which a test fails rather than waits for ever
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    """In a text, `§` marks the cursor. Positions are worked out here by encoding, apart from the server's way."""

    def __init__(self, encoding="utf-16"):
        self.loop = asyncio.new_event_loop()
        self.codec, self.unit = CODECS[encoding]
        self.texts, self.versions, self.complaints = {}, defaultdict(int), []
        self.published = defaultdict(asyncio.Queue)
        self.client = LanguageClient("tests", "1")
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda one: self.published[one.uri].put_nowait(one)
        )
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda one: self.complaints.append(one.message))
        self.run(self.client.start_io(*COMMAND))
        general = types.GeneralClientCapabilities(position_encodings=[encoding])
        self.ask("initialize", types.InitializeParams(types.ClientCapabilities(general=general)))

    def run(self, awaitable):
        return self.loop.run_until_complete(asyncio.wait_for(awaitable, HANG))

    def ask(self, method, params):
        async def request():
            return await getattr(self.client, f"{method}_async")(params)

        return self.run(request())

    def tell(self, method, params):
        async def notification():
            getattr(self.client, method)(params)

        self.run(notification())

    def quit(self):
        self.ask("shutdown", None)
        self.tell("exit", None)
        self.run(self.client.stop())
        self.loop.close()
        assert self.complaints == []

    def type(self, path, marked):
        """Open a file with this text or change it, and return the document and the cursor."""
        uri = path if isinstance(path, str) else path.as_uri()
        text = marked.replace("§", "")
        self.versions[uri] += 1
        if uri in self.texts:
            document = types.VersionedTextDocumentIdentifier(self.versions[uri], uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.tell("text_document_did_change", types.DidChangeTextDocumentParams(document, [change]))
        else:
            item = types.TextDocumentItem(uri, "choice", self.versions[uri], text)
            self.tell("text_document_did_open", types.DidOpenTextDocumentParams(item))
        self.texts[uri] = text
        before = re.split("\r\n|\n", marked.partition("§")[0])
        cursor = types.Position(len(before) - 1, len(before[-1].encode(self.codec)) // self.unit)
        return {"text_document": types.TextDocumentIdentifier(uri), "position": cursor}

    def close_all(self):
        for uri in self.texts:
            self.tell("text_document_did_close", types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri)))
        self.texts.clear()

    def next_diagnostics(self, path):
        """The next list that the server sends for the file's present text."""
        uri = path if isinstance(path, str) else path.as_uri()
        while (message := self.run(self.published[uri].get())).version != self.versions[uri]:
            pass
        return list(message.diagnostics)

    def mistakes(self, path):
        """The first list that is not empty."""
        while not (found := self.next_diagnostics(path)):
            pass
        return found

    def offset(self, text, position):
        lines = text.split("\n")
        start = sum(len(line) + 1 for line in lines[: position.line])
        units = lines[position.line].encode(self.codec)[: position.character * self.unit]
        return start + len(units.decode(self.codec))

    def covered(self, text, place):
        return text[self.offset(text, place.start) : self.offset(text, place.end)]

    def applied(self, text, edits):
        for edit in sorted(edits, key=lambda edit: -self.offset(text, edit.range.start)):
            start, end = (self.offset(text, position) for position in (edit.range.start, edit.range.end))
            text = text[:start] + edit.new_text + text[end:]
        return text
