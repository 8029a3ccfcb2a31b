"""The store on SQLite: one writer for each process, one process writing at a time."""
