"""What takes calls and runs along."""
