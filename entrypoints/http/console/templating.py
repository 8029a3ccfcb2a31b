"""The Jinja environment. It is made at the first page view: a server may never have one."""

import json
import shlex
from functools import cache, partial
from typing import TYPE_CHECKING

from oncegate.domain import durations, instants
from oncegate.domain.access import devices
from oncegate.domain.jobs import params
from oncegate.domain.queue import waits
from oncegate.domain.runs import terminal
from oncegate.entrypoints.http.console import graph, languages, sentences

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def environment(language: str) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.i18n"],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    catalogue = languages.translations(language)
    made.install_gettext_translations(catalogue, newstyle=True)  # type: ignore[attr-defined]
    made.globals["language"] = language
    made.filters |= {
        "as_json": partial(json.dumps, ensure_ascii=False),
        "as_shown": terminal.as_shown,
        "as_typed": params.to_text,
        "device_id": devices.id_in,
        "indented": lambda text: json.dumps(json.loads(text), ensure_ascii=False, indent=2),
        "layers": graph.layers,
        "sentence": partial(sentences.translated, language=language),
        "shell": shlex.quote,
        "spelt": durations.format_duration,
        "stamp": instants.stamp,
        "why_waiting": waits.explain,
    }
    return made
