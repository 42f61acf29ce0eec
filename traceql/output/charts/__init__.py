"""`| plot`. `choice` has `bars`, `lines` or `timeline` make `shapes` of rows, which `terminal` and `svg` draw."""
