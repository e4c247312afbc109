# Trains a challenger when the study or its data change, and promotes it only if it is better.
name: Retrain << slug >>

on:
  push:
    branches: ["**"]  # each branch starts from the default branch's store, and then keeps its own
    paths:
<% for path in watched %>
      - << path | text >>
<% endfor %>
  schedule:
<% if outside %>
    - cron: "17 4 * * *"  # no push tells of rows that are outside the repository
<% else %>
    - cron: "17 4 * * 1,4"  # GitHub drops a cache that is not used for a week
<% endif %>
  workflow_dispatch:
    inputs:
      new_store:
        description: Begin a new store, without the earlier champion
        type: boolean
        default: false

permissions:
  contents: read
  actions: read  # to list the caches and the earlier runs

concurrency:
  group: setpoint.<< slug >>.${{ github.ref }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  retrain:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      # setpoint is on no package index. What has that name there is someone else's.
      - name: Install
        env:
          NAMED: ${{ secrets.SETPOINT_SOURCE || vars.SETPOINT_SOURCE }}
          DEFAULT: << source | text >>
        run: |
          from="${NAMED:-$DEFAULT}"
          if [[ "$from" != */* ]]; then
            echo "::error::Set the repository variable SETPOINT_SOURCE to git+https://HOST/PATH@COMMIT, or ./FILE.whl"
            exit 1
          fi
          python -m pip install --quiet -- "$from"
<% if passwords %>
          # Install the database's driver here too.
<% endif %>

      # The cache actions take a failure for a miss, or only warn. So GitHub's API says which store there must be.
      - name: Find the store
        id: store
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PREFIX: setpoint.<< slug >>.
          NEW_STORE: ${{ inputs.new_store }}
          STORE_KEY: ${{ secrets.SETPOINT_STORE_KEY }}
        run: |
          if [[ -z "$STORE_KEY" ]]; then
            echo "::error::Put a long random passphrase in the secret SETPOINT_STORE_KEY. It encrypts the store."
            exit 1
          fi
          echo "next=$PREFIX$GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT.gpg" >> "$GITHUB_OUTPUT"
          if [[ "$NEW_STORE" == true ]]; then exit 0; fi
          default=$(gh api "repos/$GH_REPO" --jq .default_branch)
          workflow=$(basename "${GITHUB_WORKFLOW_REF%%@refs/*}")
          for branch in "$GITHUB_REF_NAME" "$default"; do
            key=$(gh cache list --key "$PREFIX" --ref "refs/heads/$branch" --sort created_at \
              --json key --jq '.[0].key // ""')
            if [[ -n "$key" ]]; then
              echo "last=$key" >> "$GITHUB_OUTPUT"
              exit 0
            fi
            runs=$(gh run list --workflow "$workflow" --branch "$branch" --status success --json number --jq length)
            if [[ "$runs" != 0 ]]; then
              echo "::error::GitHub has dropped the store of earlier runs. Choose Run workflow, and begin a new store."
              exit 1
            fi
          done

      - name: Restore the store
        if: ${{ endsWith(steps.store.outputs.last, '.gpg') }}
        uses: actions/cache/restore@v4
        with:
          path: setpoint-store.gpg
          key: ${{ steps.store.outputs.last }}
          fail-on-cache-miss: true

      - name: Decrypt the store
        if: ${{ endsWith(steps.store.outputs.last, '.gpg') }}
        env:
          STORE_KEY: ${{ secrets.SETPOINT_STORE_KEY }}
        run: |
          gpg --batch --quiet --passphrase-fd 3 --decrypt setpoint-store.gpg 3< <(echo "$STORE_KEY") | tar -xz
          rm setpoint-store.gpg

      - name: Restore a store from before it was encrypted
        if: ${{ steps.store.outputs.last && !endsWith(steps.store.outputs.last, '.gpg') }}
        uses: actions/cache/restore@v4
        with:
          path: |
            mlruns
            results
          key: ${{ steps.store.outputs.last }}
          fail-on-cache-miss: true

      - name: Retrain
        id: retrain
        env:
          SETPOINT_STUDY: << study | text >>
<% for name in passwords %>
          << name | text >>: ${{ secrets.<< name >> }}
<% endfor %>
        run: setpoint retrain "$SETPOINT_STUDY" --out "$RUNNER_TEMP/outcome" 2>&1 | tee "$RUNNER_TEMP/retrain.log"

      - name: Write the summary
        if: ${{ !cancelled() && steps.retrain.outcome != 'skipped' }}
        env:
          RESTORED: ${{ steps.store.outputs.last }}
        run: |
          {
            if [[ -z "$RESTORED" ]]; then
              printf 'No earlier store was found, so this run began a new one.\n\n'
            fi
            if [[ -f "$RUNNER_TEMP/outcome/summary.json" ]]; then
              python -P -c 'import json, sys; print("## Decision:", json.load(sys.stdin.buffer)["decision"])' \
                < "$RUNNER_TEMP/outcome/summary.json"
            else
              echo '## The run failed'
            fi
            echo
            tail -n 200 "$RUNNER_TEMP/retrain.log" | sed 's/\r//g; s/^/    /'  # indented, names stay text
          } >> "$GITHUB_STEP_SUMMARY"

      # Models hold real rows, and a pull request from a fork can read the cache. It gets no secrets.
      - name: Encrypt the store
        id: encrypt
        if: ${{ !cancelled() && steps.retrain.outcome != 'skipped' }}
        env:
          STORE_KEY: ${{ secrets.SETPOINT_STORE_KEY }}
        run: |
          mkdir -p mlruns results
          tar -cz mlruns results | gpg --batch --quiet --passphrase-fd 3 --symmetric --cipher-algo AES256 \
            --output setpoint-store.gpg 3< <(echo "$STORE_KEY")

      - name: Keep the store
        if: ${{ !cancelled() && steps.encrypt.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: setpoint-store.gpg
          key: ${{ steps.store.outputs.next }}

      - name: Check that the store was kept
        if: ${{ !cancelled() && steps.encrypt.outcome == 'success' }}
        uses: actions/cache/restore@v4
        with:
          path: setpoint-store.gpg
          key: ${{ steps.store.outputs.next }}
          lookup-only: true
          fail-on-cache-miss: true

<% if outside %>
      # Whoever can read the repository can download these, and they hold rows that are not in it.
<% endif %>
      - name: Upload this run's results
        if: ${{ !cancelled() && steps.retrain.outcome != 'skipped'<< " && github.event.repository.private" if outside else "" >> }}
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: ${{ runner.temp }}/outcome
          if-no-files-found: ignore

      - name: Upload the champion
        if: ${{ !cancelled() && steps.retrain.outcome != 'skipped'<< " && github.event.repository.private" if outside else "" >> }}
        uses: actions/upload-artifact@v4
        with:
          name: current
          path: results/*/current
          if-no-files-found: ignore
