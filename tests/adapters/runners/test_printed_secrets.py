"""Real programs print awkward secrets, and nothing of the secrets is left to read."""

import os
import re
import subprocess
import sys

import pytest

from oncegate.domain.runs.masking import Mask, MaskedStream

# Each begins and ends with a word that no program prints by itself, and that must not be left.
AWKWARD = [
    f"Qzx{number}{middle}Wvk{number}"
    for number, middle in enumerate(
        [
            "Grün-wiese-1234",
            "pa$$word${HOME}",
            "it's",
            'say "hi"',
            "both ' and \" and `",
            "'''",
            "back\\slash\\\\n\\'",
            "a&b<c>d/e",
            " two  spaces ",
            "tab\there",
            "one\nQzx\r\nWvk",
            "\x1b[31m\x7f\x01\a\v",
            "密码是这个",
            "🔑'é",
            "100%25+a=b?c#d",
            "*[a]{b,c}(d)|;!^",
            "a=~b:~c~d",
            "line\u2028break\xa0\x85",
            "p@ss:w/rd" * 9 + "ü'$",
            "\\u0026\\x41",
        ]
    )
]
ARGUMENTS = "for S; do export S; {}; done"
PYTHON = """
import html, json, shlex, subprocess, sys, urllib.parse as url
for s in sys.argv[1:]:
    print(s, repr(s), ascii(s), s.encode(), {"k": s}, shlex.quote(s), html.escape(s))
    print(json.dumps(s), json.dumps(s, ensure_ascii=False), url.quote(s), url.urlencode({"k": s}))
    print(json.dumps({"log": json.dumps({"k": s})}), json.dumps(repr(s)), repr(json.dumps(s)))
    print(repr(subprocess.CalledProcessError(1, [repr(s)]).cmd), url.quote(json.dumps(s), ""))
"""
NODE = """
for (const s of process.argv.slice(1)) {
  console.log(s, {s}, [s], JSON.stringify(s), JSON.stringify({log: JSON.stringify({s})}));
  console.log(encodeURIComponent(s), encodeURI(s), new URLSearchParams({s}).toString());
}
"""
JQ = "$ARGS.positional[] | ., @json, @sh, @uri, @text, ([.] | @csv), ({log: tojson} | tojson)"
PROGRAMS = {
    "set -x": ["bash", "-c", "set -x; " + ARGUMENTS.format(': "$S" "x=$S"'), "bash"],
    "export -p": ["bash", "-c", ARGUMENTS.format("export -p; declare -p S; set"), "bash"],
    "printf %q": ["bash", "-c", ARGUMENTS.format('printf "%q\\n" "$S" "${S@Q}"'), "bash"],
    "coreutils": ["sh", "-c", ARGUMENTS.format('env printf "%q\\n" "$S"'), "sh"],
    "sh": ["sh", "-c", "set -x; " + ARGUMENTS.format("export -p"), "sh"],
    "python": [sys.executable, "-c", PYTHON],
    "node": ["node", "-e", NODE],
    "jq": ["jq", "-n", JQ, "--args"],
    "jq -a": ["jq", "-na", JQ, "--args"],
}


@pytest.fixture(scope="module")
def mask():
    return Mask(secret.encode() for secret in AWKWARD)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_no_secret_is_readable(mask, program, locale):
    printed = subprocess.check_output(
        [*PROGRAMS[program], *AWKWARD],
        stderr=subprocess.STDOUT,
        env={"PATH": os.environ["PATH"], "LC_ALL": locale},
    )
    assert all(b"Qzx%d" % number in printed for number in range(20))
    stream = MaskedStream(mask)
    shown = b"".join(stream.feed(printed[at : at + 61]) for at in range(0, len(printed), 61))
    shown += stream.feed(b"", final=True)
    assert re.findall(rb".{0,60}(?:Qzx|Wvk).{0,60}", shown) == []
