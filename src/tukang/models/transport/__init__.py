"""What every provider over HTTP shares: connections, retries, streams and schemas."""
