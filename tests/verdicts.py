"""The assertion that every gate's tests share."""

import html
import json
import re

from flawlens import cli


def verdict(arguments, out, capsys) -> dict:
    """Run a gated command, and return summary.json once it agrees with the exit code, first sentence and banner."""
    capsys.readouterr()
    code = cli.main([*map(str, arguments), "--out", str(out)])
    printed = capsys.readouterr()
    assert code in (cli.DONE, cli.GATE_FAILED), printed.err

    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    gate = summary["gate"]
    passed = code == cli.DONE
    assert gate["passed"] is passed
    assert summary["gate_failed"] is not passed
    assert all(check["status"] == "passed" for check in gate["checks"]) is passed

    assert printed.out.splitlines()[0] == gate["text"]
    assert gate["text"].startswith("The gate passes" if passed else "The gate fails")

    page = (out / "report.html").read_text(encoding="utf-8")
    [(colour, banner)] = re.findall(r'<p id="gate" class="verdict (\w+)">(.*?)</p>', page, re.DOTALL)
    assert colour == ("good" if passed else "bad")
    assert html.unescape(banner) == gate["text"]
    return summary
