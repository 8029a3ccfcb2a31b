"""`python -m oncegate`."""

from oncegate.entrypoints.cli import main

raise SystemExit(main())
