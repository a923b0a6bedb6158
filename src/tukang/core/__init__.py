"""What a run is, and what it may do next. No I/O."""
