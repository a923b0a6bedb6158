"""What the guards for other frameworks share."""
