"""The bundled plugins. They load through entry points, as third-party ones do."""
