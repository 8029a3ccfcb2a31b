import pytest

from oncegate.domain.errors import Invalid, RateLimited
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.evidence import file_name
from oncegate.domain.text import label, member, suggestion
from tests.support.refusals import refused


@pytest.mark.parametrize("text", ["a", "财务 部", "x" * 100])
def test_a_label_is_trimmed(text):
    assert label(f" {text}\r\n", "A name") == text


@pytest.mark.parametrize("text", ["", " ", "x" * 101, "a\nb", "a\0b", "a\x1b[2J", "a\udce9"])
def test_a_label_fits_on_one_line_of_a_log(text):
    with refused(Invalid, "A name must be 1 to 100 printable characters."):
        label(text, "A name")


def test_a_fixed_word_is_read_in_any_letter_case():
    assert member(" QUEUE ", Overlap, "overlap") is Overlap.QUEUE


def test_a_wrong_word_is_named_with_the_right_ones():
    sentence = "The overlap 'queu' is not one of allow, latest, queue, skip; did you mean 'queue'?"
    with refused(Invalid, sentence):
        member("queu", Overlap, "overlap")


def test_a_suggestion_is_made_only_when_one_is_near():
    assert suggestion("REPROT", ["Report", "reports"]) == "; did you mean 'Report'?"
    assert suggestion("backup", ["Report"]) == "."


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ("Xray 发票.PNG", "Xray 发票.PNG"),
        ("../../etc/passwd", "passwd"),
        ("C:\\photos\\a.png", "a.png"),
        ("a\r\n\u202e.png", "a.png"),
        (" .hidden. ", "hidden"),
        ("..", "evidence"),
        ("x" * 300 + ".png", "x" * 196 + ".png"),
    ],
)
def test_the_name_of_an_upload_is_safe_to_save_under(sent, shown):
    assert file_name(sent) == shown


@pytest.mark.parametrize(("seconds", "told"), [(0, 1), (0.2, 1), (1.2, 2), (60, 60)])
def test_a_caller_who_waits_as_told_is_never_early(seconds, told):
    refusal = RateLimited(seconds)
    assert refusal.retry_after == told
    assert refusal.detail == f"Too many requests; try again in {told} s."
