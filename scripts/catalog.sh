#!/usr/bin/env bash
# Generates plugins-api/kit/data/models.tsv from the catalog in LiteLLM's Python package (MIT licence) and the
# corrections beside the table. Models and past prices that only the present table has are kept.
set -euo pipefail
cd "$(dirname "$0")/.."

VERSION=1.116.0
# Set this to today with a new version or correction: a table that a user fetched before this day gives way to ours.
DATE=2027-01-04

download=$(mktemp -d)
trap 'rm -r "$download"' EXIT
python3 -m pip download --quiet --no-deps --only-binary :all: --dest "$download" "litellm==$VERSION"
unzip -p "$download"/*.whl litellm/model_prices_and_context_window_backup.json > "$download/catalog.json"
cargo run --example generate_catalog -- \
  "$download/catalog.json" "LiteLLM $VERSION" "$DATE" plugins-api/kit/data/models.tsv
