"""`Gate`, and its parts: one module for each noun. They translate arguments and results."""
