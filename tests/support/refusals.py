from contextlib import contextmanager

import pytest

from oncegate.domain.messages import Message
from oncegate.entrypoints.http.console.languages import CHINESE, translated


def english(sentence):
    """Its words. If it has a code, the console must be able to translate it by that."""
    if isinstance(sentence, Message):
        assert translated(sentence, CHINESE) != sentence, f"{sentence.code!r} is in no catalogue"
    return sentence


@contextmanager
def refused(kind, sentence=None):
    """Expect exactly this error, in exactly these words: by default, the words of its kind."""
    with pytest.raises(kind) as caught:
        yield
    assert (caught.type, str(caught.value)) == (kind, sentence or kind.detail)
    english(getattr(caught.value, "detail", None))
