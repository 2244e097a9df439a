"""Import tables of orders and ratings: read_table → detect_schema → TableSchema → parse_table.

Only `detect_schema` and the modules that it calls guess. `parse_table` follows the schema.
"""
