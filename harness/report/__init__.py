"""Reports: scores as text for a terminal, a program or a spreadsheet."""
