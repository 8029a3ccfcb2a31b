from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.runs import output
from oncegate.domain.runs.output import KEPT, Chunk, Excerpt, NewOutput, excerpt
from oncegate.entrypoints.executor import output_buffer
from oncegate.entrypoints.executor.output_buffer import OutputBuffer

TEXT = st.text("abcdefgh", max_size=20)
WRITES = st.lists(TEXT, max_size=6)
TINY = 24  # a limit that keeps six bytes at each end, so that every edge is a few bytes away


def tiny():
    return patch.multiple(output, _CHUNK=3)


def keep(chunks, total, printed, limit):
    """What the store holds after one more write."""
    chunks, total = [*chunks, *printed.chunks(total, limit)], total + printed.size
    cut = output.cut(total, limit)
    head = [chunk for chunk in chunks if chunk.start < cut.start]
    tail = [
        Chunk(max(chunk.start, cut.stop), chunk.data[max(cut.stop - chunk.start, 0) :])
        for chunk in chunks
        if chunk.end > cut.stop
    ]
    return head + tail, total


def stored(writes, limit=None):
    chunks, total = [], 0
    for text in writes:
        chunks, total = keep(chunks, total, NewOutput.of(text.encode()), limit)
    return chunks, total


def naively(whole, offset):
    kept = [at for at in range(offset, len(whole)) if at < 6 or at >= len(whole) - 6]
    marks = [at - before - 1 for before, at in zip([offset - 1, *kept], kept, strict=False)]
    return "".join(
        (f"\n[... {gap} bytes cut ...]\n" if gap else "") + whole[at]
        for gap, at in zip(marks, kept, strict=True)
    )


@given(WRITES, st.data())
def test_what_is_read_is_the_head_and_tail_of_all_that_was_printed(writes, data):
    with tiny():
        chunks, total = stored(writes, TINY)
        offset = data.draw(st.integers(0, total))
        read = excerpt(chunks, offset, total, True)
    assert read == Excerpt(naively("".join(writes), offset), total, True, read.data)
    assert all(0 < len(chunk.data) <= 3 for chunk in chunks)


@given(st.lists(TEXT | st.sampled_from(["SEND", "CONFIRM", "UNSURE"]), max_size=20))
def test_a_buffer_hands_over_the_head_and_tail_in_bounded_parts(steps):
    buffer, whole, chunks, total, sent = OutputBuffer(TINY), "", [], 0, None
    with patch.object(output_buffer, "MOST_AT_ONCE", 5):
        for step in [*steps, *["SEND", "CONFIRM"] * 3]:
            if step == "SEND":
                sent = buffer.news()
                assert len(sent.head + sent.tail) <= 5
                assert buffer.has_backlog == (buffer.offset + sent.size < len(whole))
                chunks, total = keep(chunks, total, sent.without(total - buffer.offset), TINY)
            elif step in ("CONFIRM", "UNSURE"):
                if sent and step == "CONFIRM":
                    buffer.stored(sent)
                sent = None
            else:
                buffer.write(step.encode())
                whole += step
    assert not buffer.has_unsaved
    assert excerpt(chunks, 0, total, True).text == naively(whole, 0)


def test_the_bytes_are_kept_beside_their_text():
    read = excerpt([Chunk(0, b"caf\xe9")], 0, 4, True)
    assert (read.text, read.data) == ("caf\ufffd", b"caf\xe9")


def test_5_mib_without_a_newline_is_kept_within_1_mib_mark_included():
    chunks, total = stored(["a" + "x" * (5 * KEPT) + "z"])
    text = excerpt(chunks, 0, total, True).text
    head, mark, tail = text.split("\n")
    assert KEPT - 64 <= len(text) <= KEPT
    assert (head[0], tail[-1]) == ("a", "z")
    assert mark == f"[... {total - len(head) - len(tail)} bytes cut ...]"


def test_half_a_character_waits_for_its_other_half_until_the_end():
    chunks = [Chunk(0, "aé".encode()[:2])]
    assert excerpt(chunks, 0, 2, False) == Excerpt("a", 1, False, b"a")
    assert excerpt(chunks, 0, 2, True) == Excerpt("a\ufffd", 2, True, b"a\xc3")
    assert excerpt([*chunks, Chunk(2, "é".encode()[1:])], 1, 3, False) == Excerpt(
        "é", 3, False, "é".encode()
    )


@given(st.text("abcdefgh", max_size=20), st.data())
def test_what_was_stored_before_can_be_left_out(text, data):
    known = data.draw(st.integers(0, len(text)))
    with tiny():
        chunks, _ = stored([text[:known]], TINY)
        chunks, _ = keep(chunks, known, NewOutput.of(text.encode()).without(known), TINY)
        assert excerpt(chunks, 0, len(text), True).text == naively(text, 0)
