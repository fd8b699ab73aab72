"""Named image steps that can be chained, shared by every command."""
