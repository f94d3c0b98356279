"""What templates may use, and the policy that lets a page run no script and load nothing else."""

import re
import secrets
from base64 import b64encode
from datetime import datetime
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from flask import render_template, url_for
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from werkzeug import Response

from loantree import drawing, gist
from loantree.phrases import counted
from loantree_service.cases.state import WORDS
from loantree_service.cases.story import day
from loantree_service.console.forms import revision_seen, revision_to_send
from loantree_service.letters import readiness
from loantree_service.store import clock

POLICY = (
    "default-src 'none'; img-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'; style-src 'self'"
)


class Embedded(Markup):
    """A whole page, escaped elsewhere, to show in ours. Its style sheet is allowed by hash."""


def configure(jinja: Environment) -> None:
    jinja.undefined = StrictUndefined
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.globals.update(asset_url=asset_url, drawing=drawing, random_token=secrets.token_hex)
    jinja.globals.update(revision_seen=revision_seen, revision_to_send=revision_to_send)
    jinja.globals.update(objections=readiness.objections)
    jinja.filters.update(count="{:,}".format, counted=counted, percent="{:.1%}".format)
    jinja.filters.update(day=day, gist=gist, moment=moment, sentence=sentence)
    jinja.filters.update(state_words=lambda state: WORDS[state].capitalize())


def render(template: str, **values: Any) -> Response:
    embedded = "".join(value for value in values.values() if isinstance(value, Embedded))
    headers = {"Content-Security-Policy": policy_for(embedded)}
    return Response(render_template(template, **values), headers=headers, mimetype="text/html")


def policy_for(html: str) -> str:
    """The policy, with the style sheets inside `html` allowed."""
    sheets = re.findall("(?s)<style>(.*?)</style>", html)
    hashes = [f"'sha256-{b64encode(sha256(one.encode()).digest()).decode()}'" for one in sheets]
    return " ".join([POLICY, *hashes])


def asset_url(name: str) -> str:
    """It changes with the content, so a browser may keep the file for good."""
    return url_for(".static", filename=name, v=_digest(name))


@cache
def _digest(name: str) -> str:
    return sha256((Path(__file__).parent / "static" / name).read_bytes()).hexdigest()[:8]


def moment(when: datetime) -> str:
    return f"{day(when)}, {clock.local(when):%H:%M %Z}"


def sentence(text: str) -> str:
    """A capital and a full stop, unless the first word is a name such as `loan_amount`."""
    first = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first.isalpha() else text
    return text if text.endswith((".", "?", "!")) else f"{text}."
