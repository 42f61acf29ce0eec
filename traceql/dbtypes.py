"""The type objects and value constructors that PEP 249 requires."""

from datetime import date, datetime, time


class TypeGroup:
    """Equal to the type codes of one kind. A column's type code is the name of its Arrow type, such as `int64`."""

    def __init__(self, *prefixes: str) -> None:
        self._prefixes = prefixes

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other.startswith(self._prefixes))

    def __hash__(self) -> int:
        return hash(self._prefixes)


STRING = TypeGroup("string", "large_string")
BINARY = TypeGroup("binary", "large_binary")
NUMBER = TypeGroup("int", "uint", "float", "double", "decimal", "bool")
DATETIME = TypeGroup("date", "time")
ROWID = TypeGroup()

Date, Time, Timestamp, Binary = date, time, datetime, bytes
DateFromTicks, TimestampFromTicks = date.fromtimestamp, datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> time:
    return datetime.fromtimestamp(ticks).time()
