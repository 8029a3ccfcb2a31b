"""What is stored encrypted beside an execution."""

from sqlalchemy import CheckConstraint, LargeBinary, PrimaryKeyConstraint, Table, Text

from oncegate.adapters.sql.schema.columns import metadata, of_execution, required

PARAMS, FINGERPRINT, RESULT = "params", "fingerprint", "result"

execution_secrets = Table(
    "execution_secrets",
    metadata,
    of_execution(),
    required("kind", Text),
    required("pepper_id", Text),
    required("sealed", LargeBinary),
    PrimaryKeyConstraint("execution_id", "kind"),
    CheckConstraint("kind IN ('params', 'fingerprint', 'result')", "kind"),
)
