package rig

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// StartMinIO starts a server that lives as long as the test. Its only user is S3Admin.
// With a certificate authority it serves HTTPS; ca may be nil.
func StartMinIO(t T, ca *CA) *S3Server {
	t.Helper()
	address := FreeAddress(t)
	s := &S3Server{URL: "http://" + address, t: t, dir: TempDir(t), program: Tool(t, "minio", "minio")}
	s.args = []string{"server", "--quiet", "--address", address, "data"}
	s.env = []string{
		"MINIO_ROOT_USER=" + S3Admin, "MINIO_ROOT_PASSWORD=" + S3Secret,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
		"MINIO_CI_CD=on", // It allows the root file system, and preallocates less memory.
	}
	if ca != nil {
		certificates := ca.Issue("minio")
		check(t, os.Rename(filepath.Join(certificates, "tls.crt"), filepath.Join(certificates, "public.crt")))
		check(t, os.Rename(filepath.Join(certificates, "tls.key"), filepath.Join(certificates, "private.key")))
		s.args = append(s.args, "--certs-dir", certificates)
		s.URL = strings.Replace(s.URL, "http", "https", 1)
		s.httpClient = &http.Client{Transport: &http.Transport{TLSClientConfig: ca.TLS("client")}}
	}
	s.Client = s.ClientOf(S3Admin)
	t.Cleanup(s.Kill)
	s.Start()
	return s
}
