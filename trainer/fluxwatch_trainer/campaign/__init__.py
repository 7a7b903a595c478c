"""`trainer evaluate`: unseen simulated motors through the daemon's own path."""
