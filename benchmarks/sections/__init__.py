"""The parts of the benchmark. Each has a TITLE, and `measure(bench)`, which yields blocks of Markdown."""

from . import analysis, dbapi, exla, first, language, ranks, readers, stores, warm

SECTIONS = {
    "first": first,
    "readers": readers,
    "exla": exla,
    "warm": warm,
    "analysis": analysis,
    "dbapi": dbapi,
    "stores": stores,
    "ranks": ranks,
    "language": language,
}
