"""The Lark grammar of the language, `choice.lark`."""
