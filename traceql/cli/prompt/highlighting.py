"""Colours for what is being typed, from the grammar's own tokens."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

import duckdb
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from traceql.cli.prompt.reading import tokens_of
from traceql.language.catalog import VIEWS

STYLE = Style.from_dict(
    {
        "prompt": "bold ansigreen",
        "keyword": "bold ansiblue",
        "view": "bold",
        "string": "ansigreen",
        "number": "ansimagenta",
        "comment": "italic ansibrightblack",
        "completion-menu": "bg:#303840 #e0e0e0",
        "completion-menu.completion.current": "noreverse bg:#3b76af #ffffff",
        "completion-menu.meta.completion": "bg:#303840 #9aa4ae",
        "completion-menu.meta.completion.current": "bg:#3b76af #ffffff",
    }
)
_CLASSES = {"STRING": "string", "NUMBER": "number", "PARAMETER": "number"}
_SQL_CLASSES = {"keyword": "keyword", "string_const": "string", "numeric_const": "number"}
_BETWEEN_TOKENS = re.compile(r"""(?P<comment>(#|--\s).*)|(?P<string>"[^"]*"?|'[^']*'?)|(?P<keyword>^\.\w+)""")


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        lines = list(split_lines(highlighted(document.text)))
        return lambda number: lines[number] if number < len(lines) else []


def highlighted(text: str) -> StyleAndTextTuples:
    classes = [""] * len(text)
    for start, end, name in _stretches(text):
        classes[start:end] = [name and f"class:{name}"] * (end - start)
    letters = groupby(zip(classes, text, strict=True), key=lambda pair: pair[0])
    return [(style, "".join(letter for _, letter in pairs)) for style, pairs in letters]


def _stretches(text: str) -> Iterator[tuple[int, int, str]]:
    """Later ones are painted over earlier ones."""
    yield from ((*found.span(), found.lastgroup or "") for found in _BETWEEN_TOKENS.finditer(text))
    for token in tokens_of(text):
        start = token.start_pos or 0
        if token.type == "NAME":
            yield start, start + len(token), "view" * (token.lower() in VIEWS)
        elif token.type != "SQL":
            yield start, start + len(token), _CLASSES.get(token.type, "keyword" * token[0].isalpha())
        else:  # DuckDB counts bytes
            parts = [*duckdb.tokenize(token.encode("ascii", "replace").decode()), (len(token), None)]
            for (place, kind), (end, _) in pairwise(parts):
                if kind is not None and kind.name in _SQL_CLASSES:
                    yield start + place, start + end, _SQL_CLASSES[kind.name]
