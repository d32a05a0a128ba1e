//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port //nolint:forcetypeassert // it listens on TCP
}

func tool(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), need(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return strings.TrimSpace(string(out))
}

// serve starts a server that ends with the test.
func serve(t testing.TB, env []string, argv ...string) (*exec.Cmd, error) {
	cmd, log := exec.CommandContext(t.Context(), argv[0], argv[1:]...), &output{}
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{"PATH=" + os.Getenv("PATH")}, env...), log, log
	cmd.SysProcAttr, cmd.WaitDelay = proc.NewSession(), time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s:\n%s", argv[0], log)
		}
	})
	return cmd, nil
}

// startMinIO starts a real S3 server with the bucket "bucket", and returns its address.
func startMinIO(t testing.TB) string {
	t.Helper()
	endpoint, _ := startMinIOProcess(t)
	return endpoint
}

func startMinIOProcess(t testing.TB) (endpoint string, server *exec.Cmd) {
	t.Helper()
	address, dir := fmt.Sprint("127.0.0.1:", freePort(t)), t.TempDir()
	server, err := serve(t, []string{"HOME=" + dir, "MINIO_ROOT_USER=testkey", "MINIO_ROOT_PASSWORD=testsecret123", "MINIO_BROWSER=off", "MINIO_UPDATE=off"},
		need(t, "minio"), "server", "--quiet", "--address", address, dir+"/data")
	must(t, err)
	client, err := minio.New(address, &minio.Options{
		Creds: credentials.NewStaticV4("testkey", "testsecret123", ""), Region: "us-east-1", MaxRetries: 1, Transport: &http.Transport{},
	})
	must(t, err)
	if !eventually(func() bool {
		err = client.MakeBucket(t.Context(), "bucket", minio.MakeBucketOptions{})
		return err == nil
	}) {
		t.Fatal(err)
	}
	return "http://" + address, server
}

// standInNVML builds the stand-in libnvidia-ml and returns its folder.
func standInNVML(t testing.TB, flags ...string) string {
	t.Helper()
	if runtime.GOOS != "linux" || tool(t, "go", "env", "CGO_ENABLED") != "1" {
		lacking(t, "go-nvml needs Linux and cgo")
	}
	dir := t.TempDir()
	tool(t, "gcc", append(flags, "-shared", "-fPIC", "-o", dir+"/libnvidia-ml.so.1", "testdata/libnvidia-ml.c")...)
	return dir
}

// openSSH boots each instance as a real sshd. In a mount namespace it gets its own passwd and
// shadow, so that root's password and home folder are the test's, not this computer's.
type openSSH struct {
	t                testing.TB
	dir, sshd, nvml  string
	password, shadow string
	// shell is the login shell, by default bash, and bashrc is added to its start-up file.
	shell, bashrc string
	// banner begins that file. scp and rsync cannot bear one.
	banner string
	// settings come first in sshd_config, and so win. pam is the content of /etc/pam.d/sshd.
	settings, pam string
	// delay is how long after a boot sshd is started.
	delay    time.Duration
	bootedAt time.Time

	mu    sync.Mutex
	boots map[string]*proc.Tree
	// log is that of the latest boot.
	log *output
}

func newOpenSSH(t testing.TB, nvml string) *openSSH {
	t.Helper()
	s := &openSSH{t: t, dir: t.TempDir(), sshd: need(t, "sshd"), nvml: nvml, password: "a test's password", boots: map[string]*proc.Tree{}}
	s.banner = "echo 'a banner that is no part of any reply'\n"
	if exec.CommandContext(t.Context(), need(t, "unshare"), "-m", "true").Run() != nil {
		lacking(t, "a password login needs root, for a mount namespace")
	}
	s.shadow = tool(t, "openssl", "passwd", "-6", s.password)
	for _, key := range []string{"ecdsa", "ed25519"} {
		tool(t, "ssh-keygen", "-q", "-N", "", "-t", key, "-f", s.dir+"/host_"+key)
	}
	tool(t, "ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", s.dir+"/id")
	return s
}

func (s *openSSH) Boot(spec sandbox.MachineSpec) (sandbox.Login, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	home, port := filepath.Join(s.dir, spec.ID), freePort(s.t)
	tag := fmt.Sprintf("SNIPE_TEST_BOOT=%d-%d", os.Getpid(), port)
	tree{
		"autodl-tmp/.keep": "",
		".bashrc":          s.banner + s.bashrc,
		"etc/passwd":       "root:x:0:0::" + home + ":" + cmp.Or(s.shell, "/bin/bash") + "\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n",
		"etc/shadow":       "root:" + s.shadow + ":19000::::::\n",
		"etc/pam.d/sshd":   s.pam,
		"etc/sshd_config": s.settings + fmt.Sprintf(`
ListenAddress 127.0.0.1:%d
HostKey %[2]s/host_ecdsa
HostKey %[2]s/host_ed25519
AuthorizedKeysFile %[2]s/id.pub .ssh/authorized_keys
Subsystem sftp internal-sftp
PidFile none
StrictModes no
UsePAM no
PermitRootLogin yes
SetEnv LD_LIBRARY_PATH=%[3]s %[4]s SNIPE_ROOT=%[5]s SNIPE_QUEUE=%[5]s/queue SNIPE_POLICY=%[5]s/policy.yaml
`, port, s.dir, s.nvml, tag, home),
	}.Write(s.t, home)
	const script = `mount --bind "$1/etc/passwd" /etc/passwd && mount --bind "$1/etc/shadow" /etc/shadow && mount --bind "$1/etc/pam.d" /etc/pam.d &&
		mount -t tmpfs none /run && mount -t tmpfs none /var/log && mkdir /run/sshd && sleep "$3" && exec "$2" -D -e -f "$1/etc/sshd_config"`
	s.bootedAt = time.Now()
	sshd, err := serve(s.t, nil, "unshare", "-m", "sh", "-c", script, "sh", home, s.sshd, fmt.Sprint(s.delay.Seconds()))
	if err == nil {
		s.boots[spec.ID] = &proc.Tree{Tag: tag, Group: sshd.Process.Pid}
		s.log, _ = sshd.Stderr.(*output)
	}
	return sandbox.Login{Port: port, Password: s.password}, err
}

func (s *openSSH) Halt(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if boot := s.boots[id]; boot != nil {
		boot.End(0)
		delete(s.boots, id)
	}
}

func (s *openSSH) Erase(string) {}
