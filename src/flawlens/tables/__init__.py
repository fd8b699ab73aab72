"""Users' tables: reading, the types of cells, and the roles of columns."""
