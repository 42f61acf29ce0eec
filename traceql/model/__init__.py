"""The one data model that every reader fills and every query reads."""
