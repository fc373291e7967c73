import gc
import weakref

import pytest

from ciagent.run.garbage_collection import without_collection


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_can_still_be_collected_after_an_error_in_the_block():
    with pytest.raises(KeyError), without_collection():
        garbage = weakref.ref(Cycle())
        raise KeyError
    gc.collect()
    assert (gc.isenabled(), garbage()) == (True, None)


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        with without_collection():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()
