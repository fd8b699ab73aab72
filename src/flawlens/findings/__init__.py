"""From a table and its failures to tested findings, advice and sign-off."""
