"""The limit on open files."""


def raise_limit() -> None:
    from oncegate.adapters.runners import descriptors

    descriptors.raise_limit()
