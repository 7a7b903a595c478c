"""`agent plugins`."""

import typer

app = typer.Typer()


@app.command(epilog="Example: agent plugins")
def plugins() -> None:
    """List the plugins that are installed, their settings, and where each comes from."""
    import msgspec

    from fluxwatch.names import printable
    from fluxwatch.registry import Registry

    registry = Registry.installed()
    for kind in ("source", "extractor", "classifier", "sink"):
        print(f"{kind}s")
        for offer in (offer for offer in registry.offers if offer.kind == kind):
            factory = offer.factory
            keys = ", ".join(
                field.encode_name for field in msgspec.structs.fields(factory.settings)
            )
            print(printable(f"  {factory.name:10} {factory.summary}"))
            print(printable(f"  {'':10} from {offer.origin}"))
            if keys:
                print(f"  {'':10} settings: {keys}")
    if registry.failures:
        print("failed to load")
        for origin, reason in registry.failures.items():
            print(printable(f"  {origin}: {reason}"))
