"""`Gate`, and the operations on each noun. `operations.py` says how one is declared."""
