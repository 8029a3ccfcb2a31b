# A GitHub Actions workflow that has a gate deploy each push, and fails if the job does.
name: Deploy

on:
  push:
    branches: [main]

jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - name: Install Oncegate
        env:
          SOURCE: ${{ vars.ONCEGATE_SOURCE }} # a git+https URL, or a wheel's
        run: pipx install "$SOURCE"

      # A re-run has the same run id, so it waits for the first execution and starts no second.
      # GitHub allows a re-run for 30 days, so the job sets idempotency_ttl = "31d".
      # To have a re-run deploy again, add $GITHUB_RUN_ATTEMPT to the key.
      - name: Deploy
        env:
          GATE_URL: ${{ vars.GATE_URL }}
          ONCEGATE_TOKEN: ${{ secrets.ONCEGATE_TOKEN }}
        run: >-
          oncegate call deploy --url "$GATE_URL" --wait
          --param commit="$GITHUB_SHA" --key "github-run-$GITHUB_RUN_ID"
