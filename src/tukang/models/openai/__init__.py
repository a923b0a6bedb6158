"""OpenAI's Responses and Chat Completions APIs, and the servers that imitate them."""
