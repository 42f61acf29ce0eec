"""Trace Event JSON."""
