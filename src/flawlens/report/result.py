"""What every command returns."""

import html
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from flawlens import output
from flawlens.gate import Gate
from flawlens.version import __version__


@dataclass(frozen=True, repr=False)
class Result:
    """Prints as the command line's summary, and shows in a notebook as its report."""

    MAIN_FILE: ClassVar[str] = "report.html"

    #: The run that made it, whose inputs it must spare wherever it is saved.
    job: output.Job = field(default_factory=output.current_job.get, kw_only=True, compare=False)

    @property
    def gate(self) -> Gate | None:
        """The verdict of the gate that the user asked for, if any."""
        return None

    @property
    def gate_failed(self) -> bool:
        return self.gate is not None and not self.gate.passed

    def summary(self) -> dict[str, Any]:
        raise NotImplementedError

    def tables(self) -> dict[str, pl.DataFrame]:
        return {}

    def lines(self) -> Iterable[str]:
        raise NotImplementedError

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The content of summary.json."""
        verdict = {"gate": self.gate.to_dict(), "gate_failed": self.gate_failed} if self.gate else {}
        return {"schema": output.SCHEMA, "flawlens": __version__, **verdict, **self.summary()}

    def write(self, folder: Path) -> None:
        for name, table in self.tables().items():
            output.write_csv(folder / name, table)
        output.write_json(folder / "summary.json", self.to_dict())
        (folder / "report.html").write_text(self.to_html(), encoding="utf-8", errors="replace")

    def save(self, out: str | Path | None, inputs: Iterable[object] = ()) -> None:
        """Write the results into a folder, all or none. `inputs` are files to spare, beside the command's own."""
        if out is not None:
            with self.staged(out, inputs) as folder:
                self.write(folder)

    def staged(self, out: str | Path, inputs: Iterable[object]) -> AbstractContextManager[Path]:
        return output.staged(Path(out), self.job.reading(inputs))

    def __repr__(self) -> str:
        verdict = [self.gate.text, ""] if self.gate else []
        return "\n".join([*verdict, *self.lines()])

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.to_html())}" style="width:100%;height:800px;border:0"></iframe>'
