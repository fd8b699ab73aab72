"""Why defects are missed: edits of one characteristic at a time, and their verdicts."""
