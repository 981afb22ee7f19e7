"""`choice lsp`"""

import click


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Many editors pass it to every server.
def command() -> None:
    """Run the language server that editors start.

    It speaks the Language Server Protocol on standard input and output.
    """
    from choicelang.editor.server import serve

    serve()
