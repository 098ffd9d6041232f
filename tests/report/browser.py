"""A page as headless Chromium lays it out. Only local files are opened, and no host name resolves."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

# The report's own policy forbids scripts, so it is measured from a page that frames it.
_FRAME = """<iframe src="{name}" width="{width}" height="800"></iframe><pre></pre>
<script>
onload = () => {{
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const cards = all("#graph .node").map((card) => box(card.querySelector("rect")));
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  document.querySelector("pre").textContent = JSON.stringify({{
    title: page.title,
    text: page.body.innerText,
    height: page.documentElement.scrollHeight,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cards: cards.length,
    overlapping: cards.filter((a) => cards.some((b) => overlap(a, b))).length,
    spilling: all(".node text").filter((t) => box(t).right > box(t.parentNode.querySelector("rect")).right).length,
    smallest_text: Math.min(...all(".node text").map((text) => box(text).height)),
    failed_card_top: all(".node.failed").map((card) => box(card).top)[0],
    active_elements: all("script, img, link, iframe, object").length,
    requests: frames[0].performance.getEntriesByType("resource").length,
  }});
}};
</script>"""


def measure(page, *, width=1280):
    frame = page.with_name("frame.html")
    frame.write_text(_FRAME.format(name=page.name, width=width))
    command = [
        CHROMIUM,
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={page.parent / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "--dump-dom",
        frame.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
