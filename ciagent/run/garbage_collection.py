"""Spares the garbage collector a search through objects that are known to be in use."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """For a block that makes many objects and little garbage, such as one that imports modules.

    Only a full collection, which is rare, will search the objects that exist when it ends.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # These two calls move every object to the oldest generation, without a search.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()
