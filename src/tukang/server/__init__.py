"""Faces that serve other programs."""
