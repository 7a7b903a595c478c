"""The fluxwatch daemon. Plugins and other packages import from `fluxwatch.api`."""
