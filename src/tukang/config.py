"""An agent from a TOML file."""
