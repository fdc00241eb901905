package rig

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// A SeaweedFS is an S3Server that needs no other program to create its users.
type SeaweedFS struct {
	*S3Server
	filer string
}

// StartSeaweedFS starts a server that lives as long as the test. That takes
// seconds, so let subtests share one, each with a bucket or prefix of its own.
func StartSeaweedFS(t T) *SeaweedFS {
	t.Helper()
	s := &SeaweedFS{S3Server: &S3Server{t: t, dir: TempDir(t), program: Tool(t, "seaweedfs", "weed")}}
	// By default each bucket would wait for seven volumes.
	s.env = []string{"WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	users := fmt.Sprintf(`{"identities": [
		{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %[4]q}], "actions": ["Admin", "Read", "Write", "List"]},
		{"name": %[2]q, "credentials": [{"accessKey": %[2]q, "secretKey": %[4]q}]},
		{"name": %[3]q, "credentials": [{"accessKey": %[3]q, "secretKey": %[4]q}]}]}`, S3Admin, S3Writer, S3Auditor, S3Secret)
	check(t, os.WriteFile(filepath.Join(s.dir, "users.json"), []byte(users), 0o600))
	s.args = []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=200", "-volume.minFreeSpace=100MiB",
		"-s3", "-s3.config=users.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	urls := map[string]string{}
	for _, server := range []string{"master", "volume", "filer", "s3"} {
		address := FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		_, grpc, _ := net.SplitHostPort(FreeAddress(t))
		urls[server], s.args = "http://"+address, append(s.args, "-"+server+".port="+port, "-"+server+".port.grpc="+grpc)
		// No flag moves this socket, and a killed server leaves it behind.
		t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + server + "-grpc-" + grpc + ".sock") })
	}
	s.URL, s.filer = urls["s3"], urls["filer"]
	s.Client = s.ClientOf(S3Admin)
	t.Cleanup(s.Kill)
	s.Start()
	return s
}

// CreatePartialUpload simulates a kill during an upload, which leaves the directory for
// a key's versions, with none in it.
func (s *SeaweedFS) CreatePartialUpload(bucket, key string) {
	s.t.Helper()
	if status, responseBody := Post(s.t, http.DefaultClient, s.filer+"/buckets/"+bucket+"/"+key+".versions/", ""); status != http.StatusCreated {
		s.t.Fatalf("the filer returned status %d: %s", status, responseBody)
	}
}
