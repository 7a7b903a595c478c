"""The status page, the report and the metrics. Only `address` is imported without them."""
