"""The `gfrf` extractor."""
