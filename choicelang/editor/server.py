"""The Language Server Protocol over standard input and output: each request, handed to the module that answers it."""

import asyncio
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, Span
from choicelang.dsl.formatter import formatted
from choicelang.editor.checking import findings
from choicelang.editor.colours import KINDS, coloured
from choicelang.editor.columns import ColumnReader
from choicelang.editor.completion import base_levels, completions
from choicelang.editor.documents import Documents, file_of, included_by
from choicelang.editor.fixes import Edit, fixes
from choicelang.editor.hover import meaning_at
from choicelang.editor.names import FUNCTION, VALUE, NameIndex
from choicelang.editor.positions import offset_of, range_of
from choicelang.editor.renaming import RenameError, models_sharing, renamable, renamed, stem_of
from choicelang.editor.worker import Worker, private_streams

PAUSE = 0.15  # seconds without typing before a model is checked
HEADER_PATIENCE = 2.0  # seconds that a request waits for the data's columns before it answers without them
SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class ChoiceServer(LanguageServer):
    def __init__(self) -> None:
        super().__init__("choicelang", version("choicelang"), types.TextDocumentSyncKind.Full)
        self.documents = Documents()
        self.reader = ColumnReader()
        self.checker = Worker()
        self.sources: dict[str, Source] = {}  # of the open files, by URI
        self.faults: dict[str, list[Diagnostic]] = {}  # that lie in each one's present text
        self.checks: dict[str, asyncio.Task[None]] = {}

    def index(self, uri: str) -> NameIndex:
        return NameIndex(self.documents.model_of(self.sources[uri]))

    def offset(self, uri: str, position: types.Position) -> int:
        return offset_of(self.sources[uri], position, self.workspace.position_codec)

    def range(self, span: Span) -> types.Range:
        return range_of(span, self.workspace.position_codec)

    def uri(self, source: Source) -> str:
        """An open file keeps the spelling of its URI that the editor gave it."""
        uris = (uri for uri, other in self.sources.items() if file_of(other) == file_of(source))
        return next(uris, None) or from_fs_path(str(Path(source.name).resolve())) or source.name

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri(span.source), self.range(span))

    def workspace_edit(self, edits: list[Edit]) -> types.WorkspaceEdit:
        by_source: dict[Source, list[types.TextEdit]] = {}
        for span, text in edits:
            by_source.setdefault(span.source, []).append(types.TextEdit(self.range(span), text))
        changes: dict[str, list[types.TextEdit]] = {}
        for source, own in by_source.items():
            changes.setdefault(self.uri(source), []).extend(own)
        return types.WorkspaceEdit(changes=changes)

    def take_text(self, uri: str) -> None:
        text = self.workspace.get_text_document(uri).source
        self.sources[uri] = self.documents.put(to_fs_path(uri) or uri, text)
        self.faults[uri] = []

    def search(self) -> None:
        """Look for models in the editor's folders, and beside each open file that is outside them."""
        roots = [*self.workspace.folders, self.workspace.root_uri or ""]
        folders = {Path(path) for root in filter(None, roots) if (path := to_fs_path(root))}
        beside = {Path(path).parent for uri in self.sources if (path := to_fs_path(uri))}
        self.documents.search(sorted(folders | {one for one in beside if not any(map(one.is_relative_to, folders))}))

    def check(self, changed: Source) -> None:
        """Check anew each open file whose model holds the changed one."""
        path = file_of(changed)
        holders = {path, *map(file_of, self.documents.includers(changed))}
        for uri, source in self.sources.items():
            if file_of(source) in holders or file_of(self.documents.main_of(source)) in holders:
                self.stop_check(uri)
                self.checks[uri] = asyncio.create_task(self._check(uri, source))

    def stop_check(self, uri: str) -> None:
        if task := self.checks.pop(uri, None):
            task.cancel()

    async def _check(self, uri: str, source: Source) -> None:
        await asyncio.sleep(PAUSE)
        async for found in findings(source, self.documents, self.reader, self.checker):
            placed = [(fault, span) for fault in found if (span := self._place(fault, source))]
            self.faults[uri] = [replace(fault, span=span) for fault, span in placed if _is_in(fault, source)]
            shown = [self.diagnostic(fault, span) for fault, span in placed]
            number = self.workspace.get_text_document(uri).version
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, shown, number))

    def _place(self, fault: Diagnostic, source: Source) -> Span | None:
        """Where a file shows a mistake of its model. One in a file that it includes stands at that `include`."""
        statements = self.documents.files_of(source)[0].tree.statements
        if not fault.span:
            data = (one.span for one in statements if isinstance(one, syntax.Data))
            return next(data, Span(source, 0, len(source.text.partition("\n")[0])))
        if _is_in(fault, source):
            return replace(fault.span, source=source)
        for include in (one for one in statements if isinstance(one, syntax.Include)):
            if file_of(fault.span.source) in self.documents.reached_from(included_by(include)):
                return include.span
        return None

    def diagnostic(self, fault: Diagnostic, span: Span) -> types.Diagnostic:
        message = fault.message + (f"\nfix: {fault.fix}" if fault.fix else "")
        related = None
        if fault.span and not _is_in(fault, span.source):
            message = f"in {Path(fault.span.source.name).name}, line {fault.span.line}: {message}"
            related = [types.DiagnosticRelatedInformation(self.location(fault.span), fault.message)]
        severity = SEVERITIES[fault.severity]
        return types.Diagnostic(
            self.range(span), message, severity, fault.code, source="choice", related_information=related
        )


def _is_in(fault: Diagnostic, source: Source) -> bool:
    return fault.span is not None and file_of(fault.span.source) == file_of(source)


server = ChoiceServer()


def serve() -> None:
    try:
        server.start_io(*private_streams())
    finally:
        server.reader.worker.close()
        server.checker.close()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(params: types.DidOpenTextDocumentParams) -> None:
    server.take_text(params.text_document.uri)
    server.search()
    server.check(server.sources[params.text_document.uri])


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(params: types.DidChangeTextDocumentParams) -> None:
    server.take_text(params.text_document.uri)
    server.check(server.sources[params.text_document.uri])


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(params: types.DidSaveTextDocumentParams) -> None:
    """The data may have changed since the last check, so saving asks for another."""
    server.search()
    server.check(server.sources[params.text_document.uri])


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.stop_check(uri)
    server.faults.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
    if source := server.sources.pop(uri, None):
        server.documents.close(source)
        server.check(source)


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
    """Offer the fixes of the mistakes on the selected lines."""
    uri = params.text_document.uri
    statements = server.documents.files_of(server.sources[uri])[0].tree.statements
    actions = []
    for fault in server.faults[uri]:
        if fault.span and params.range.start.line < fault.span.line <= params.range.end.line + 1:
            shown = [server.diagnostic(fault, fault.span)]
            for title, edits in fixes(fault, statements):
                edit = server.workspace_edit(edits)
                actions.append(types.CodeAction(title, types.CodeActionKind.QuickFix, shown, edit=edit))
    return actions


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=['"', "/", "`"]))
async def completion(params: types.CompletionParams) -> types.CompletionList:
    index = server.index(params.text_document.uri)
    offset = server.offset(params.text_document.uri, params.position)
    columns = await server.reader.columns(index.statements, HEADER_PATIENCE)
    span, offers = completions(index, columns, offset)
    if offers and (levels := await base_levels(span, columns, server.reader)) is not None:
        offers = levels
    if params.context and params.context.trigger_character in ('"', "/"):  # Dividing asks for nothing.
        offers = [offer for offer in offers if offer.kind in ("File", "Folder")]
    place = server.range(span)
    items = [
        types.CompletionItem(
            offer.text,
            kind=types.CompletionItemKind[offer.kind],
            detail=offer.detail or None,
            documentation=types.MarkupContent(types.MarkupKind.Markdown, offer.meaning) if offer.meaning else None,
            sort_text=f"{at:06}",
            filter_text=f"`{offer.text.strip('`')}`" if span.text.startswith("`") else offer.text.strip("`"),
            text_edit=types.TextEdit(place, offer.text),
        )
        for at, offer in enumerate(offers)
    ]
    return types.CompletionList(not columns.complete, items)


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(params: types.HoverParams) -> types.Hover | None:
    index = server.index(params.text_document.uri)
    offset = server.offset(params.text_document.uri, params.position)
    columns = await server.reader.columns(index.statements, HEADER_PATIENCE)
    if found := await meaning_at(index, columns, server.reader, offset):
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, found[1]), server.range(found[0]))
    return None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> types.Location | None:
    index = server.index(params.text_document.uri)
    offset = server.offset(params.text_document.uri, params.position)
    for one in index.files[0].tree.statements:
        if isinstance(one, syntax.Include) and one.span.start <= offset <= one.span.end:
            name = included_by(one)
            return server.location(Span(Source("", name), 0, 0)) if server.documents.reached_from(name) else None
    mention = index.at(offset)
    declaration = index.declarations.get(mention.key) if mention else None
    return server.location(declaration.span) if declaration else None


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def references(params: types.ReferenceParams) -> list[types.Location]:
    index = server.index(params.text_document.uri)
    mention = index.at(server.offset(params.text_document.uri, params.position))
    uses = index.uses(mention.key) if mention else []
    return [server.location(use.span) for use in uses if params.context.include_declaration or not use.declares]


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def document_symbol(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    """The outline: all that this file declares."""
    index = NameIndex(server.documents.files_of(server.sources[params.text_document.uri])[:1])
    kinds = {VALUE: types.SymbolKind.Variable, FUNCTION: types.SymbolKind.Function}
    return [
        types.DocumentSymbol(one.span.text, kinds[one.kind], server.range(one.statement.span), server.range(one.span))
        for one in index.mentions
        if one.declares and one.kind in kinds
    ]


@server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(params: types.PrepareRenameParams) -> types.Range:
    uri = params.text_document.uri
    try:
        return server.range(stem_of(renamable(server.index(uri), server.offset(uri, params.position))))
    except RenameError as reason:
        raise JsonRpcException(str(reason), types.LSPErrorCodes.RequestFailed.value) from None


@server.feature(types.TEXT_DOCUMENT_RENAME)
async def rename(params: types.RenameParams) -> types.WorkspaceEdit:
    uri = params.text_document.uri
    server.search()
    try:
        mention = renamable(server.index(uri), server.offset(uri, params.position))
        models = models_sharing(mention, server.documents)
        columns = {model: await server.reader.columns(model.statements) for model in models}
        return server.workspace_edit(renamed(mention, params.new_name, columns))
    except RenameError as reason:
        raise JsonRpcException(str(reason), types.LSPErrorCodes.RequestFailed.value) from None


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    """A text with syntax errors is left as it is. They are marked already."""
    source = server.sources[params.text_document.uri]
    try:
        text = formatted(source)
    except ChoiceError:
        return None
    return [types.TextEdit(server.range(Span(source, 0, len(source.text))), text)] if text != source.text else []


@server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, types.SemanticTokensLegend(KINDS, []))
def semantic_tokens(params: types.SemanticTokensParams) -> types.SemanticTokens:
    """Each token is five numbers, and its place is counted from the start of the one before."""
    numbers: list[int] = []
    last = types.Position(0, 0)
    for span, kind in coloured(server.sources[params.text_document.uri]):
        place = server.range(span)
        lines = place.start.line - last.line
        column = place.start.character - (0 if lines else last.character)
        numbers += [lines, column, place.end.character - place.start.character, KINDS.index(kind), 0]
        last = place.start
    return types.SemanticTokens(numbers)
