"""The rows of a query on a SQLite file: `python with_sqlite.py FILE SQL`."""

import json
import sqlite3
import sys

json.dump(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchall(), sys.stdout)
