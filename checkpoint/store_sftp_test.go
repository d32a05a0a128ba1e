package checkpoint_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/testkit/storetest"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// sftpServer serves a temporary folder, in which a login starts at /home.
type sftpServer struct {
	dir string
	key ssh.Signer
	// plain has only the protocol's own rename, which does not replace.
	plain bool
	// interactive asks for the password only through keyboard-interactive.
	interactive bool
	// breakAt is the write to the client, counted from 1, in place of which the connection ends.
	breakAt int64

	noRenames, silent atomic.Bool
	writes, logins    atomic.Int64
	commands          sync.Mutex
	running           sync.WaitGroup
}

func newSFTPServer(t *testing.T) *sftpServer {
	_, private, err := ed25519.GenerateKey(nil)
	succeeds(t, err)
	s := &sftpServer{dir: t.TempDir()}
	s.key, err = ssh.NewSignerFromKey(private)
	succeeds(t, errors.Join(err, os.Mkdir(s.dir+"/home", 0o700)))
	t.Cleanup(s.running.Wait)
	return s
}

func (s *sftpServer) hostKey() string { return string(ssh.MarshalAuthorizedKey(s.key.PublicKey())) }

func (s *sftpServer) config(address string) checkpoint.StoreConfig {
	return checkpoint.StoreConfig{URL: "sftp://me@" + address + "/store", Password: storeSecret, HostKeys: []string{s.hostKey()}}
}

func (s *sftpServer) listen(t *testing.T) checkpoint.StoreConfig {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	succeeds(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s.running.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			s.running.Go(func() { s.serve(socket) })
		}
	})
	return s.config(listener.Addr().String())
}

// bufferedPipe has a relay in the middle, since both ends of SSH begin by writing.
func bufferedPipe() (net.Conn, net.Conn) {
	client, left := net.Pipe()
	right, server := net.Pipe()
	for _, ends := range [][2]net.Conn{{left, right}, {right, left}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
	return client, server
}

func (s *sftpServer) inMemory(t *testing.T, bandwidth int64) checkpoint.Store {
	config := s.config("nas.test")
	config.Bandwidth = bandwidth
	return checkpoint.ReachBy(storetest.Open(t, config), func() net.Conn {
		client, server := bufferedPipe()
		s.running.Go(func() { s.serve(server) })
		return client
	})
}

func (s *sftpServer) serve(socket net.Conn) {
	defer socket.Close()
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		s.logins.Add(1)
		if string(password) != storeSecret {
			return nil, fs.ErrPermission
		}
		return nil, nil
	}}
	if check := config.PasswordCallback; s.interactive {
		config.PasswordCallback = nil
		config.KeyboardInteractiveCallback = func(conn ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			return check(conn, []byte(answers[0]))
		}
	}
	config.AddHostKey(s.key)
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		if subsystem := <-requests; subsystem != nil && subsystem.Reply(true, nil) == nil {
			handlers := sftp.Handlers{FileGet: s, FilePut: s, FileCmd: s, FileList: s}
			_ = sftp.NewRequestServer(sftpSession{channel, s, socket}, handlers, sftp.WithStartDirectory("/home")).Serve()
		}
	}
}

type sftpSession struct {
	ssh.Channel
	server *sftpServer
	socket net.Conn
}

func (c sftpSession) Write(p []byte) (int, error) {
	n := c.server.writes.Add(1)
	switch {
	case n == c.server.breakAt:
		return 0, errors.Join(c.socket.Close(), net.ErrClosed)
	case c.server.silent.Load() && !bytes.Contains(p, []byte("@openssh.com")): // all but the greeting
		return len(p), nil
	case c.server.plain:
		p = bytes.Replace(p, []byte("posix-rename@"), []byte("nothing-here@"), 1)
	}
	return c.Channel.Write(p)
}

func (s *sftpServer) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	return os.Open(s.dir + r.Filepath)
}

func (s *sftpServer) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	return os.Create(s.dir + r.Filepath)
}

func (s *sftpServer) PosixRename(r *sftp.Request) error {
	if s.plain {
		return sftp.ErrSSHFxOpUnsupported
	}
	return os.Rename(s.dir+r.Filepath, s.dir+r.Target)
}

func (s *sftpServer) Filecmd(r *sftp.Request) error {
	s.commands.Lock()
	defer s.commands.Unlock()
	switch r.Method {
	case "Mkdir":
		return os.Mkdir(s.dir+r.Filepath, 0o700)
	case "Remove", "Rmdir":
		return os.Remove(s.dir + r.Filepath)
	case "Rename":
		if _, err := os.Lstat(s.dir + r.Target); err == nil || s.noRenames.Load() {
			return sftp.ErrSSHFxFailure
		}
		return os.Rename(s.dir+r.Filepath, s.dir+r.Target)
	}
	return sftp.ErrSSHFxOpUnsupported
}

type fileInfos []fs.FileInfo

func (f fileInfos) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(f)) {
		return 0, io.EOF
	}
	return copy(into, f[offset:]), nil
}

func (s *sftpServer) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method != "List" {
		info, err := os.Stat(s.dir + r.Filepath)
		return fileInfos{info}, err
	}
	items, err := os.ReadDir(s.dir + r.Filepath)
	var infos fileInfos
	for _, item := range items {
		if info, err := item.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos, err
}

func TestStoreOverSFTP(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		plain   bool
		breakAt int64
	}{"usual": {}, "without posix-rename": {plain: true}, "breaking once": {breakAt: 12}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, storetest.Subject{Gaps: c.plain, Empty: func(t *testing.T) checkpoint.Store {
				server := newSFTPServer(t)
				server.plain, server.breakAt = c.plain, c.breakAt
				t.Cleanup(func() {
					if c.breakAt > 0 && server.logins.Load() < 2 {
						t.Error("the connection never broke")
					}
				})
				return storetest.Open(t, server.listen(t))
			}})
		})
	}
}

func TestStoreOverSFTPOutlivesABreakAtEveryStep(t *testing.T) {
	t.Parallel()
	for _, plain := range []bool{false, true} {
		for at, reached := int64(1), true; reached && !t.Failed(); at++ {
			server := newSFTPServer(t)
			server.plain, server.breakAt = plain, at
			testfiles.Tree{"store/d/key": "old", "store/d/doomed": ""}.Write(t, server.dir)
			store, ctx := server.inMemory(t, 0), t.Context()
			err := errors.Join(store.Put(ctx, "d/key", []byte("new")), store.Delete(ctx, "d/doomed"))
			got, getErr := store.Get(ctx, "d/key", nil)
			listed, listErr := store.List(ctx, "d")
			if err = errors.Join(err, getErr, listErr); err != nil || string(got) != "new" || len(listed) != 1 {
				t.Errorf("plain %v, broken at %d: %q, %+v, %v", plain, at, got, listed, err)
			}
			reached = server.writes.Load() >= at
		}
	}
}

func TestStoreOverSFTPKeepsWhatItCannotReplace(t *testing.T) {
	server := newSFTPServer(t)
	server.plain = true
	store := server.inMemory(t, 0)
	succeeds(t, store.Put(t.Context(), "key", []byte("old")))
	server.noRenames.Store(true)
	refused(t, store.Put(t.Context(), "key", []byte("new")), "")
	testfiles.Tree{"store/key": "old"}.Check(t, server.dir)
}

func TestStoreOverSFTPRefusesAStranger(t *testing.T) {
	server := newSFTPServer(t)
	config := server.listen(t)
	config.HostKeys = []string{newSFTPServer(t).hostKey()}
	refused(t, checkpoint.Probe(t.Context(), storetest.Open(t, config)), "another key than the known one")
	if server.logins.Load() > 0 {
		t.Error("the password was sent")
	}
	config.HostKeys, config.Password = append(config.HostKeys, server.hostKey()), "not "+storeSecret
	refused(t, checkpoint.Probe(t.Context(), storetest.Open(t, config)), "unable to authenticate")
}

func TestStoreOverSFTPLogsInThroughKeyboardInteractive(t *testing.T) {
	server := newSFTPServer(t)
	server.interactive = true
	succeeds(t, checkpoint.Probe(t.Context(), server.inMemory(t, 0)))
}

func TestStoreOverSFTPFindsItsFolder(t *testing.T) {
	for folder, want := range map[string]string{"": "home/key", "/~": "home/key", "/~/a": "home/a/key", "/~b": "~b/key", "/c%20d/": "c d/key"} {
		server := newSFTPServer(t)
		config := server.listen(t)
		config.URL = config.URL[:len(config.URL)-len("/store")] + folder
		succeeds(t, storetest.Open(t, config).Put(t.Context(), "key", nil))
		if _, err := os.Stat(filepath.Join(server.dir, want)); err != nil {
			t.Errorf("%q: %v", folder, err)
		}
	}
}

func TestStoreOverSFTPGivesUpOnSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newSFTPServer(t)
		store := server.inMemory(t, 0)
		server.silent.Store(true)
		givenUp(t, func() error { return store.Put(t.Context(), "key", nil) })
		server.silent.Store(false)
		succeeds(t, checkpoint.Probe(t.Context(), store))

		mute := checkpoint.ReachBy(storetest.Open(t, server.config("nas.test")), func() net.Conn {
			client, _ := net.Pipe()
			return client
		})
		refused(t, checkpoint.Probe(t.Context(), mute), "did not answer")
	})
}
