"""One SQL file for each view, with the meaning of its columns."""
