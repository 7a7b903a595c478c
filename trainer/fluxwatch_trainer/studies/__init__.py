"""The two papers behind fluxwatch as working code; `trainer reproduce` runs them."""
