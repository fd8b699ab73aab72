"""The --out folder. It holds one run's results, whole, and nothing in it that is not ours is ever touched."""

from flawlens.output.job import BRIEF, REPORT, SUMMARY, Given, Job, also_reads, current_job, writing_to
from flawlens.output.staging import check_ahead, running, staged
from flawlens.output.unrecorded import earlier_summary, is_report_file
from flawlens.output.writers import FORMULA, SCHEMA, picture_names, write_csv, write_json

__all__ = [
    "BRIEF",
    "FORMULA",
    "REPORT",
    "SCHEMA",
    "SUMMARY",
    "Given",
    "Job",
    "also_reads",
    "check_ahead",
    "current_job",
    "earlier_summary",
    "is_report_file",
    "picture_names",
    "running",
    "staged",
    "write_csv",
    "write_json",
    "writing_to",
]
