"""What becomes of a doubt about the files."""

from dataclasses import dataclass

from flawlens.errors import InputError
from flawlens.notes import Account


@dataclass(frozen=True)
class Doubts:
    account: Account
    as_is: bool

    def stop(self, text: str) -> None:
        """End the run or, with --as-is, go on with a warning."""
        if not self.as_is:
            raise InputError(f"{text} If the files are right, add --as-is.")
        self.account.add(text, warning=True)
