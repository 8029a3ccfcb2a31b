from contextlib import contextmanager

import pytest


@contextmanager
def refused(kind, sentence=None):
    """Expect exactly this error, in exactly these words: by default, the words of its kind."""
    with pytest.raises(kind) as caught:
        yield
    assert (caught.type, str(caught.value)) == (kind, sentence or kind.detail)
