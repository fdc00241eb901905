package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/agentaudit/agentaudit/test/rig"
)

// The addresses in baseline/config.yaml.
const (
	stockOTLP    = "127.0.0.1:14318"
	stockMetrics = "127.0.0.1:14464"
)

// buildStock has ocb build the stock Collector, outside this module.
var buildStock = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "agentaudit", "stock")
	program := filepath.Join(dir, "dist", "otelcol-stock")
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	// The flags are ours, and not ocb's -trimpath, so that both share the build cache.
	ocb := exec.Command("sh", "-ec", `go run go.opentelemetry.io/collector/cmd/builder@v0.165.0 --skip-compilation --config "$0"
		cd dist && go build -o otelcol-stock .`, rig.Root("bench", "baseline", "builder-config.yaml"))
	ocb.Dir, ocb.Stderr = dir, os.Stderr
	return program, ocb.Run()
})

// startStockOnS3 runs the stock Collector on baseline/config.yaml and any further
// configuration files. It reads the files that appear in the directory in.
func (b *B) startStockOnS3(server *rig.SeaweedFS, fsync bool, configs ...string) (pid int, in string, stop func()) {
	program, err := buildStock()
	b.check(err)
	dir := rig.TempDir(b)
	in = filepath.Join(dir, "in")
	b.check(os.Mkdir(in, 0o700))
	args := []string{"--config", rig.Root("bench", "baseline", "config.yaml")}
	for _, config := range configs {
		args = append(args, "--config", config)
	}
	cmd := exec.Command(program, args...)
	cmd.Env = append(server.Env(), "DIR="+dir, "S3="+server.URL, fmt.Sprint("FSYNC=", fsync), "AWS_EC2_METADATA_DISABLED=true")
	cmd.Stderr = os.Stderr
	b.check(cmd.Start())
	b.Cleanup(func() { kill(cmd) })
	rig.WaitUntil(b, "the stock Collector", func() bool {
		conn, err := net.Dial("tcp", stockOTLP)
		return err == nil && conn.Close() == nil
	})
	return cmd.Process.Pid, in, func() { kill(cmd); b.check(os.RemoveAll(dir)) }
}

func kill(cmd *exec.Cmd) {
	// Both fail only if the process has already exited.
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}
