"""One small repository for each noun.

`get` reads; `lock` reads and keeps other writers off the row until the transaction ends; `take`
locks rows that no other writer holds, and passes over the rest. A `purge` deletes one batch and
says how many rows went.
"""
