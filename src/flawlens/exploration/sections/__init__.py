"""The sections of an exploration's report."""
