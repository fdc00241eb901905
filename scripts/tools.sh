#!/usr/bin/env bash
# Installs the real programs that tests and linters need, each into a folder of
# its own under AGENTAUDIT_TOOLS. Usage: scripts/tools.sh [TOOL...] (default: all).
set -euo pipefail

root=${AGENTAUDIT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/agentaudit/tools}

# name, installer, packages
tools() {
	cat <<'END'
seaweedfs from_conda seaweedfs=4.18
minio from_conda minio-server=2025.01.20.14.49.07
mc from_conda minio-client=2025.08.13.08.35.41
awscli from_conda awscli=2.36.47
node from_conda nodejs=26
claude from_npm @anthropic-ai/claude-code@2.1.358
codex from_npm @openai/codex@0.177.4 --ignore-scripts
copilot from_npm @github/copilot@1.0.102 --ignore-scripts
gemini from_npm @google/gemini-cli@0.72.0 --ignore-scripts
qwen from_npm @qwen-code/qwen-code@0.24.4 --ignore-scripts
openclaw from_npm openclaw@2026.9.6 --ignore-scripts
litellm from_conda python=3.12 litellm=1.82.6 fastapi uvicorn uvloop backoff pyyaml orjson apscheduler pyjwt python-multipart cryptography pynacl websockets boto3 mcp rich email-validator
prometheus from_conda prometheus=2.34
duckdb from_conda duckdb-cli=1.5.1
golangci from_go github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
lint from_conda ruff mypy shellcheck
jslint from_npm typescript@7 eslint@10 @eslint/js@10 @types/node@26 globals --ignore-scripts
guest from_debian busybox-static linux-image-cloud-amd64 auditd libauparse0 libwrap0 libnsl2
END
}

from_conda() {
	command -v micromamba >/dev/null || {
		echo "micromamba is needed to install $*: see https://mamba.readthedocs.io" >&2
		exit 1
	}
	local log
	log=$(micromamba create -y -p "$dir" -c conda-forge "$@" 2>&1) || {
		echo "$log" >&2
		exit 1
	}
}

# Unpacks without installing. A kernel's package only names the one that holds it.
from_debian() {
	mkdir -p "$dir"
	local kernel
	kernel=$(apt-cache depends "$@" | grep -o 'linux-image-[0-9].*')
	(cd "$dir" && apt-get download -qq "$@" "$kernel")
	for package in "$dir"/*.deb; do dpkg-deb -x "$package" "$dir"; done
	rm -rf "${dir:?}"/*.deb "${dir:?}/lib/modules"
}

# A linter must be built with the Go release whose source it reads.
from_go() {
	GOBIN=$dir/bin go install "$@"
}

from_npm() {
	"$0" node
	mkdir -p "$dir"
	PATH=$root/node/bin:$PATH npm install --prefix "$dir" --no-audit --no-fund --loglevel=error "$@"
	ln -s node_modules/.bin "$dir/bin"
}

mapfile -t wanted < <(if (($#)); then printf '%s\n' "$@"; else tools | cut -d' ' -f1; fi)
for name in "${wanted[@]}"; do
	line=$(tools | grep "^$name ") || {
		echo "unknown tool $name" >&2
		exit 2
	}
	dir=$root/$name
	# The stamp holds the whole line, so a changed version installs again.
	[[ -f $dir/.installed && $(<"$dir/.installed") == "$line" ]] && continue
	echo "installing $name into $dir"
	rm -rf "$dir"
	read -ra words <<<"$line"
	"${words[@]:1}"
	echo "$line" >"$dir/.installed"
done
