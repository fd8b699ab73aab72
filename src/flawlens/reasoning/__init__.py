"""From a table and a column to explain, to tested findings and the forest's scores."""
