"""The running agent: a thread for each source and each sink, and one pipeline between them."""
