"""The bundled sinks."""
