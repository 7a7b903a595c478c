"""A simulated drive on the wire: its formats, its link's faults, and where the bytes go."""
