"""The Lark grammar: the one definition of the syntax."""
