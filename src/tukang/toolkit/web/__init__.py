"""Fetching, searching and the weather, under one set of address rules."""
