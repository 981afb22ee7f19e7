"""The language server behind `choice lsp`. Only `server.py` and `positions.py` know the protocol."""
