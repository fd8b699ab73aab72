"""Control charts and a process's capability: chart."""
