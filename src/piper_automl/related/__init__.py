"""Related tables: how they are linked to the main table, and the columns that are generated from them."""
