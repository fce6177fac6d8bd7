"""Putting a page together from the files in `static/`. A page is one file, and can load nothing from elsewhere."""

import base64
import hashlib
import html
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template


@dataclass(frozen=True)
class Page:
    bodies: tuple[str, ...]
    scripts: tuple[str, ...]
    calls_server: bool = False

    def html(self, title: str, data: object) -> bytes:
        """Return the page with `data` as its script's DATA. HTML needs no closing tags, so more may be appended."""
        style = _static("style.css")
        script = "\n".join(map(_static, self.scripts))
        text = Template(_static("page.html")).substitute(
            policy=self._policy(style, script),
            title=html.escape(title),
            style=style,
            body="".join(map(_static, self.bodies)),
            data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no name can end the element
            script=script,
        )
        return text.encode(errors="replace")

    def _policy(self, style: str, script: str) -> str:
        """Allow the page's own style and script, and nothing else."""
        rules = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", "img-src data:", "media-src blob:"]
        rules.append(f"style-src {_hash_source(style)}")
        if self.calls_server:  # the microphone's code for the audio thread is a blob
            rules += [f"script-src {_hash_source(script)} blob:", "connect-src 'self'"]
        else:
            rules.append(f"script-src {_hash_source(script)}")
        return "; ".join(rules)


_TIMELINE = ("common.js", "lanes.js", "timeline.js")
RECORDING = Page(("recording.html", "viewer.html"), (*_TIMELINE, "viewer.js", "recording.js"))
INDEX = Page(("index.html",), ("common.js", "index.js"))
SERVICE = Page(("serve.html", "viewer.html"), (*_TIMELINE, "viewer.js", "microphone.js", "serve.js"), calls_server=True)
LABELLING = Page(("label.html",), (*_TIMELINE, "label.js"), calls_server=True)


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@cache
def _static(name: str) -> str:
    return (files("ememe.web") / "static" / name).read_text("utf-8")


def _hash_source(text: str) -> str:
    return f"'sha256-{as_base64(hashlib.sha256(text.encode()).digest())}'"
