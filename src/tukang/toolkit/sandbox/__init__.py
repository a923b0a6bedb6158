"""Running code and commands, shut in."""
