"""`| plot`. `choice` makes charts out of rows, and `terminal` and `svg` each draw any chart."""
