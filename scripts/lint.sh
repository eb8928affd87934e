#!/usr/bin/env bash
# Formatting and lints, for the Rust code, the scripts and the workflow.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
cd "$REPOSITORY"

apt_install shellcheck
conda_install actionlint actionlint
python_tools() { python3 -m venv "$TOOLS/python" && "$TOOLS/python/bin/pip" install -q "$@"; }
once python python_tools mypy==2.5.0 ruff==0.17.9
PATH=$TOOLS/python/bin:$TOOLS/actionlint/bin:$PATH

cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
shellcheck -x .ci/run scripts/isolated scripts/*.sh scripts/e2e/peers/*.sh
actionlint .github/workflows/*.yml
cd scripts
ruff format --check
ruff check
mypy
