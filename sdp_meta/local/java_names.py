"""Remember what Java names mean.

For each `jvm.a.b.Name`, py4j asks the JVM about every part, and the JVM searches all of Spark's jars once per import.
pyspark does that for nearly every column that it builds.
"""

from typing import Any

from py4j import protocol

_METHOD = protocol.SUCCESS + protocol.METHOD_TYPE


def remember_java_names(client: Any) -> None:
    """Have py4j's client answer a repeated question about a name by itself."""
    ask_the_jvm = client.send_command
    answers: dict[str, str] = {}
    imports: set[str] = set()

    def send_command(command: str, *args: Any, **kwargs: Any) -> Any:
        if known := answers.get(command):
            return known
        answer = ask_the_jvm(command, *args, **kwargs)
        if command.startswith(protocol.REFLECTION_COMMAND_NAME) and _is_settled(command, answer):
            answers[command] = answer
        elif command.startswith(protocol.JVMVIEW_COMMAND_NAME) and command not in imports:
            imports.add(command)  # A new import may give a short name another meaning.
            answers.clear()
        return answer

    client.send_command = send_command


def _is_settled(command: str, answer: str) -> bool:
    """A field's value may change. So may a missing class, which py4j takes for a package."""
    if answer == protocol.SUCCESS_PACKAGE:
        return command.islower()
    return answer == _METHOD or answer.startswith(protocol.SUCCESS_CLASS)
