"""Writing JUnit XML, GitHub's workflow commands and its Markdown, with users' text escaped."""

import os
import re
from collections.abc import Mapping
from xml.etree import ElementTree

from ciagent.report.terminal import excerpt, printable

_JUNIT_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def junit_document(suite: ElementTree.Element, **attributes: str) -> str:
    """The XML text of one test suite, with its totals and the given attributes added."""
    root = ElementTree.Element("testsuites")
    root.append(suite)
    for element in (root, suite):
        element.set("tests", str(len(suite.findall("testcase"))))
        for tag, name in _JUNIT_COUNTS.items():
            element.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    suite.attrib.update(attributes)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def xml_text(text: str) -> str:
    """Spells out the control characters that XML cannot hold."""
    return printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def annotation(level: str, properties: Mapping[str, str], message: str) -> str:
    """One line that GitHub shows as an error, a warning or a notice."""
    listed = ",".join(
        f"{key}={_command_data(text).replace(':', '%3A').replace(',', '%2C')}"
        for key, text in properties.items()
    )
    return f"::{level}{' ' * bool(listed)}{listed}::{_command_data(message)}\n"


def _command_data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def without_commands(text: str) -> str:
    """Wraps `text` so that GitHub's runner obeys no `::command` inside it."""
    token = os.urandom(16).hex()
    return f"::stop-commands::{token}\n{text}::{token}::\n"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$@!]", r"\\\g<0>", excerpt(text, 500))


def markdown_code(text: str) -> str:
    """A code span for a table cell. Nothing in it becomes a link, a mention or an image."""
    line = re.sub(r"\\*\|", r"\\|", excerpt(text, 200))
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"
