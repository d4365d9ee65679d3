"""Find the table in a grid of cells: its names and its rows, among titles, totals and notes."""
