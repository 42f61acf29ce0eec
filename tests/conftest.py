import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of third-party logs, which are no part of the project."""
    folder = os.environ.get("TRACEQL_CORPUS")
    if not folder:
        pytest.skip("TRACEQL_CORPUS is not set")
    return Path(folder)
