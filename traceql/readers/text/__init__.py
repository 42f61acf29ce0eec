"""What the readers of text logs share. They find records by their own words, so whatever wraps a line is ignored."""
