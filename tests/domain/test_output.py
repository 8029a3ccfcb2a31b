from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain import output
from oncegate.domain.output import KEPT, Chunk, Excerpt, NewOutput, excerpt

WRITES = st.lists(st.text("abcdefgh", max_size=20), max_size=6)


def tiny():
    """The same rules, at a size where every edge is a few bytes away."""
    return patch.multiple(output, HEAD=5, TAIL=7, _CHUNK=3)


def stored(writes):
    chunks, total = [], 0
    for text in writes:
        chunks += NewOutput.of(text.encode()).chunks(total)
        total += len(text)
    return chunks, total


def naively(whole, offset):
    kept = [at for at in range(offset, len(whole)) if at < 5 or at >= len(whole) - 7]
    marks = [at - before - 1 for before, at in zip([offset - 1, *kept], kept, strict=False)]
    return "".join(
        (f"\n[... {gap} bytes cut ...]\n" if gap else "") + whole[at]
        for gap, at in zip(marks, kept, strict=True)
    )


@given(WRITES, st.data())
def test_what_is_read_is_the_head_and_tail_of_all_that_was_printed(writes, data):
    with tiny():
        chunks, total = stored(writes)
        offset = data.draw(st.integers(0, total))
        read = excerpt(chunks, offset, total, True)
    assert read == Excerpt(naively("".join(writes), offset), total, True)
    assert all(0 < len(chunk.data) <= 3 for chunk in chunks)


def test_5_mib_without_a_newline_is_kept_within_1_mib_mark_included():
    chunks, total = stored(["a" + "x" * (5 * KEPT) + "z"])
    text = excerpt(chunks, 0, total, True).text
    head, mark, tail = text.split("\n")
    assert KEPT - 64 <= len(text) <= KEPT
    assert (head[0], tail[-1]) == ("a", "z")
    assert mark == f"[... {total - len(head) - len(tail)} bytes cut ...]"


def test_half_a_character_waits_for_its_other_half_until_the_end():
    chunks = [Chunk(0, "aé".encode()[:2])]
    assert excerpt(chunks, 0, 2, False) == Excerpt("a", 1, False)
    assert excerpt(chunks, 0, 2, True) == Excerpt("a\ufffd", 2, True)
    assert excerpt([*chunks, Chunk(2, "é".encode()[1:])], 1, 3, False) == Excerpt("é", 3, False)


@given(st.text("abcdefgh", max_size=20), st.data())
def test_what_was_stored_before_can_be_left_out(text, data):
    known = data.draw(st.integers(0, len(text)))
    with tiny():
        chunks, _ = stored([text[:known]])
        chunks += NewOutput.of(text.encode()).without(known).chunks(known)
        assert excerpt(chunks, 0, len(text), True).text == naively(text, 0)
