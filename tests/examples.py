"""Run the `sh` and `python` blocks of a page of the manual, in the working folder."""

import re
import shlex

from flawlens import cli


def run(text):
    """Gives the words of each command that was run."""
    commands = []
    blocks = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {"__name__": "__main__"})
            continue
        for line in code.replace("\\\n", "").splitlines():
            commands.append(shlex.split(line, comments=True))
            assert cli.main(commands[-1][1:]) == 0, line
    return commands
