#!/usr/bin/env bash
# generate.sh RELEASE_BIN: writes state.tar.gz in the current directory. Needs root.
set -euo pipefail
# Private namespaces keep the machine's host name and paths out of the records.
[ "${ISOLATED:-}" ] || ISOLATED=1 exec unshare --mount --uts --net --pid --fork --mount-proc bash "$0" "$@"
output=$PWD
hostname example
mount -t tmpfs tmpfs /srv
cp -r "$1" /srv/bin
cd /srv
export HOME=/srv AGENTAUDIT_HOME=/srv/home PATH=/srv/bin:/usr/bin:/bin

cat >config.yaml <<'YAML'
receivers:
  agent_hook:
  gateway_log: {files: [{format: envoy, include: [/srv/access.log]}]}
processors: {claims: {}, identity: {}, policy: {}, redact: {}, hashchain: {}}
exporters: {worm: {}}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    logs:
      receivers: [agent_hook, gateway_log]
      processors: [claims, identity, policy, redact, hashchain]
      exporters: [worm]
YAML

start_collector() {
	otelcol-agentaudit --config config.yaml 2>log &
	until grep -qs "Everything is ready" log; do sleep 0.1; done
}
run_hook() {
	printf '{"session_id":"%s","hook_event_name":"PreToolUse","tool_name":"Task","tool_input":{"prompt":"Summarize the notes"}}' "$1" |
		agentaudit-hook claude-code --timeout 2s >/dev/null
}

touch access.log
start_collector
sleep 2
for id in tailed-1 tailed-2; do
	printf '{"start_time":"2026-09-14T09:30:03.141Z","method":"POST","x-envoy-origin-path":"/v1/chat/completions","response_code":200,"x-request-id":"%s"}\n' $id >>access.log
done
run_hook stored
sleep 5
kill $! && wait $!
rm log

start_collector
run_hook journaled-1
run_hook journaled-2
kill -9 $! && wait $! || true
run_hook spooled

rm home/hook.sock
tar --numeric-owner -czf "$output/state.tar.gz" home access.log
