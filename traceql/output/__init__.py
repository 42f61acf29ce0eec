"""Results as tables, files and charts, for the command line and for notebooks alike."""
