"""Acts of the service door, and of a host's customer keys."""

from oncegate.usecases import replies, tenants, tokens

READS = {
    "get a token": lambda w: w.read(tokens.get, w.local_caller, w.ci.key_id, "ci"),
    "list tenants": lambda w: w.read(tenants.names, w.local_caller),
}

WRITES = {
    "forget a reply": lambda w: w.write(replies.forget, w.turn),
}
