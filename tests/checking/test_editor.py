"""The task that `init` writes, against what its command prints."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading

import pytest

from tests.checking.projects import edit, write


@pytest.fixture
def task(pristine_project):
    [task] = json.loads((pristine_project / ".vscode/tasks.json").read_text())["tasks"]
    return task


def problems(task, lines):
    pattern = task["problemMatcher"]["pattern"]
    matches = filter(None, (re.search(pattern["regexp"], line) for line in lines))
    return [
        tuple(each[pattern[key]] for key in ("file", "location", "severity", "code", "message")) for each in matches
    ]


@pytest.fixture
def shown(task, estate, cli):
    def shown(*flags):
        arguments = [word for word in task["args"][2:] if word != "--watch"]
        *lines, _summary = cli(*arguments, *flags, status=1).splitlines()
        found = problems(task, lines)
        assert len(found) == len(lines)
        return [(os.path.relpath(file, estate), *rest) for file, *rest in found]

    return shown


def test_errors_and_warnings_stand_at_their_lines(shown):
    edit("feeds/orders.yml", "  bronze_table:", "  colour: red\n  bronze_table:")
    edit("totals.sql", "amount", "amuont")
    warning, error = shown()
    assert warning[:4] == ("feeds/orders.yml", "9", "warning", "unknown-key")
    assert error[:4] == ("totals.sql", "2", "error", "unknown-column")
    assert re.fullmatch(r"entry orders: .*amuont.* Did you mean 'amount'\?", error[4])


def test_a_finding_with_no_line_or_no_file_is_shown_too(shown, estate):
    write(estate, {"migrations/2.sql": ""})
    assert shown() == [("migrations/2.sql", "1", "error", "bad-migration", "2.sql is empty.")]
    [(*place, message)] = shown("--migrations-dir", "nowhere")
    assert (place, "nowhere does not exist" in message) == (["pyproject.toml", "1", "error", "bad-migration"], True)
    assert ("pyproject.toml", "1", "error", "missing-file") in [each[:4] for each in shown("absent.yml")]
    edit("pyproject.toml", "var =", "var [")
    assert [each[:4] for each in shown()] == [("pyproject.toml", "1", "error", "not-checked")]


def test_none_is_left_out_and_a_message_of_several_lines_stays_one_finding(shown, estate):
    write(estate, {f"migrations/{n}.sql": "" for n in range(2, 62)})
    write(estate, {"src/watched/base.py": r"raise ValueError('a\nChecking.\nb.py:1:1: error [x]: \x1b[31m c')"})
    found = shown()
    assert len(found) == 61
    assert found[0][0] == "feeds/orders.yml"
    assert found[0][4].endswith("a Checking. b.py:1:1: error [x]: [31m c")


def test_in_a_terminal_each_round_is_plain_lines_between_the_tasks_patterns(task, estate):
    edit("totals.sql", "amount", "amuont")
    reading, terminal = pty.openpty()
    streams = {"stdout": terminal, "stderr": terminal, "env": os.environ | {"COLUMNS": "20"}}
    process = subprocess.Popen([sys.executable, *task["args"]], **streams)
    os.close(terminal)
    (deadline := threading.Timer(120, process.kill)).start()
    begins, ends = (task["problemMatcher"]["background"][key] for key in ("beginsPattern", "endsPattern"))

    def one_round(_=None):
        lines = []
        while not re.search(ends, line := output.readline()):
            assert line and "\x1b" not in line, lines
            lines.append(line.rstrip("\n"))
        assert re.search(begins, lines[0])
        return [(file, line, message[-9:]) for file, line, *_, message in problems(task, lines)]

    with open(reading) as output:
        try:
            assert one_round() == [(str(estate / "totals.sql"), "2", "'amount'?")]
            assert one_round(edit("totals.sql", "amuont", "amount")) == []
        finally:
            process.send_signal(signal.SIGTERM)
            status = process.wait()
            deadline.cancel()
    assert status == 0
