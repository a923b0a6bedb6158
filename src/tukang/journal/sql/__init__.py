"""The journal in SQL tables, on SQLite or PostgreSQL."""
