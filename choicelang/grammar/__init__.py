"""The Lark grammar of the language, and the parse tables made from it."""
