"""One small repository for each noun, grouped by subject. The methods follow one convention.

`get` reads a row. `lock` reads it and blocks other writers until the transaction ends. `take` locks
rows too, but skips those that another writer holds (SKIP LOCKED). `purge` deletes one batch and
returns the number of rows deleted.
"""
