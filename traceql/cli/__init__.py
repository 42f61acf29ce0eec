"""The command line and the prompt: thin callers of the library."""
