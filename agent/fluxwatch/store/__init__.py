"""What the agent keeps in its state directory, safe against power loss."""
