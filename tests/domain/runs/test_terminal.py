import pytest

from oncegate.domain.runs import terminal

PRINTED = [
    ("\x1b[1;31mred\x1b(B\x1b[m\tplain", "red\tplain"),
    ("\x1b[38:5:2m绿\x1b[?25l\x1b7\x07\x00", "绿"),
    ("see \x1b]8;;https://example.com/页\x1b\\the log\x1b]8;;\x1b\\.", "see the log."),
    ("\x1b]0;a title\x07text", "text"),
    ("\x1b]0;never ended\nnext", "\nnext"),
    ("start\n 10%\r 50%\r\x1b[K100%\ndone\n", "start\n100%\ndone\n"),
    ("one\r\ntwo\r\x1b[0m\r\nthree\r", "one\ntwo\nthree"),
]


@pytest.mark.parametrize(("printed", "shown"), PRINTED)
def test_text_is_shown_as_a_terminal_would_leave_it(printed, shown):
    assert terminal.as_shown(printed) == shown


@pytest.mark.parametrize(("printed", "shown"), PRINTED)
def test_it_is_the_same_wherever_a_poll_falls(printed, shown):
    data = printed.encode()
    for place in range(len(printed)):
        arrived = printed[:place].encode()
        settled = len(arrived) - terminal.undecided(arrived)
        first, rest = terminal.as_shown(data[:settled].decode()), data[settled:].decode()
        if terminal.redraws(rest):
            first = first[: first.rfind("\n") + 1]
        assert first + terminal.as_shown(rest) == shown


def test_no_more_than_a_few_kilobytes_are_held_back():
    assert terminal.undecided(b"\r" * 100_000) == 4096
