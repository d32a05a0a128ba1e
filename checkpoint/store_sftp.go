package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/base/sshauth"
)

// sftpStore shares one connection, which it makes when first needed and again after it has broken.
type sftpStore struct {
	address, dir string
	login        *ssh.ClientConfig
	reach        func(ctx context.Context, network, address string) (net.Conn, error)
	pacer

	// current holds the connection, or nil, while nobody is looking at it.
	current chan *sftpConn
}

type sftpConn struct {
	*sftp.Client
	socket net.Conn
}

func openSFTP(u *url.URL, config StoreConfig) (Store, error) {
	if _, has := u.User.Password(); has || u.User.Username() == "" {
		return nil, errors.New("the url must be sftp://USER@HOST/FOLDER, with no password in it")
	}
	login := &ssh.ClientConfig{User: u.User.Username()}
	if config.PrivateKey != "" {
		key, err := ssh.ParsePrivateKey([]byte(config.PrivateKey))
		if err != nil {
			return nil, fmt.Errorf("ssh_key must be a private key without a passphrase: %w", err)
		}
		login.Auth = append(login.Auth, ssh.PublicKeys(key))
	}
	login.Auth = append(login.Auth, sshauth.Password(config.Password)...)
	if len(login.Auth) == 0 {
		return nil, errors.New("an sftp store needs ssh_key or password")
	}
	if err := trustOnly(login, config.HostKeys); err != nil {
		return nil, err
	}
	dir := cmp.Or(u.Path, "/~")
	if rest, ok := strings.CutPrefix(dir+"/", "/~/"); ok { // the login's own folder
		dir = "./" + rest
	}
	s := &sftpStore{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22")), dir, login, new(net.Dialer).DialContext, newPacer(config.Bandwidth), make(chan *sftpConn, 1)}
	s.current <- nil
	return s, nil
}

func trustOnly(login *ssh.ClientConfig, hostKeys []string) error {
	var trusted [][]byte
	for _, text := range hostKeys {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
		if err != nil {
			return errors.New("host_key must be a public key, such as ssh-ed25519 AAAA…")
		}
		// A server with several keys would otherwise show one that is not known.
		trusted = append(trusted, key.Marshal())
		if key.Type() == ssh.KeyAlgoRSA {
			login.HostKeyAlgorithms = append(login.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			login.HostKeyAlgorithms = append(login.HostKeyAlgorithms, key.Type())
		}
	}
	if len(trusted) == 0 {
		return errors.New("the server's key is not known: log in to it once with ssh, or give the store a host_key")
	}
	login.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if !slices.ContainsFunc(trusted, func(known []byte) bool { return bytes.Equal(known, key.Marshal()) }) {
			return errors.New("the server shows another key than the known one")
		}
		return nil
	}
	return nil
}

// connect returns the connection. It first replaces broken, if that is still the one.
func (s *sftpStore) connect(ctx context.Context, broken *sftpConn) (conn *sftpConn, err error) {
	select {
	case conn = <-s.current:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { s.current <- conn }()
	if conn != nil && conn != broken {
		return conn, nil
	} else if conn != nil {
		_ = conn.socket.Close() // it is broken already
	}
	return s.dial(ctx)
}

func (s *sftpStore) dial(ctx context.Context) (conn *sftpConn, err error) {
	const connectTimeout = 20 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("%s did not answer within %v", s.address, connectTimeout))
	defer cancel()
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}()
	socket, err := s.reach(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(socket, s.address, s.login)
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(ssh.NewClient(secured, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		_ = socket.Close() // err is the one to report
		return nil, err
	}
	return &sftpConn{client, socket}, nil
}

// do runs an operation, again on a new connection if the old one broke. SFTP cannot cancel
// one, so the end of the context takes the connection with it.
func (s *sftpStore) do(ctx context.Context, operation func(*sftp.Client, *transfer) error) (err error) {
	var conn *sftpConn
	for range 3 {
		conn, err = s.connect(ctx, conn)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // it broke as it was being made
			continue
		} else if err != nil || ctx.Err() != nil {
			break
		}
		t, socket := s.begin(ctx), conn.socket
		spare := context.AfterFunc(t, func() { _ = socket.Close() })
		err = t.explain(operation(conn.Client, t))
		spare()
		t.end()
		if answered(err) {
			return err
		}
	}
	return cmp.Or(ctx.Err(), err)
}

// answered reports whether an outcome is the server's word, rather than a broken connection's.
func answered(err error) bool {
	return err == nil || errors.As(err, new(*sftp.StatusError)) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

func (s *sftpStore) path(key string) string { return path.Join(s.dir, key) }

func (s *sftpStore) Put(ctx context.Context, key string, data []byte) error {
	final := s.path(key)
	sibling := func() string { return path.Join(path.Dir(final), partialPrefix+rand.Text()) }
	aside, litter := sibling(), []string{}
	return s.do(ctx, func(client *sftp.Client, t *transfer) error {
		partial := sibling() // not the last try's, which the server may yet rename
		err := writeSFTP(client, partial, t.reader(bytes.NewReader(data)))
		if err == nil {
			err = replace(client, partial, final, aside)
		}
		if err != nil {
			litter = append(litter, partial)
		}
		for _, name := range litter {
			_ = client.Remove(name) // best effort: the next try or a pruning removes it
		}
		return err
	})
}

func writeSFTP(client *sftp.Client, name string, data io.Reader) error {
	file, err := client.Create(name)
	if errors.Is(err, fs.ErrNotExist) {
		madeErr := client.MkdirAll(path.Dir(name)) // another upload may be making it too
		if file, err = client.Create(name); err != nil {
			err = cmp.Or(madeErr, err)
		}
	}
	if err != nil {
		return err
	}
	_, err = file.ReadFromWithConcurrency(data, 0)
	return cmp.Or(err, file.Close())
}

func replace(client *sftp.Client, from, to, aside string) (err error) {
	if _, atomic := client.HasExtension("posix-rename@openssh.com"); atomic {
		return client.PosixRename(from, to)
	}
	// The protocol's own rename refuses to replace, and does not say that this is why. So the old
	// file is only moved aside until the new one is in place, which another writer may reach first.
	for range 8 {
		if err = client.Rename(from, to); err == nil {
			if err := client.Remove(aside); !answered(err) {
				return err
			}
			return nil
		}
		if _, missing := client.Lstat(to); missing == nil {
			_ = client.Remove(aside)
			_ = client.Rename(to, aside) // the next round shows whether it worked
		}
	}
	_ = client.Rename(aside, to) // puts the old file back, if it was moved
	return err
}

func (s *sftpStore) Get(ctx context.Context, key string, buffer []byte) (data []byte, err error) {
	err = s.do(ctx, func(client *sftp.Client, t *transfer) error {
		file, err := client.Open(s.path(key))
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil {
			// A large read is many requests at once, where each small one would wait for its round trip.
			data, err = readObject(t.reader(bufio.NewReaderSize(file, 512<<10)), info.Size(), buffer)
		}
		return err
	})
	return data, notFound(key, err)
}

func (s *sftpStore) Stat(ctx context.Context, key string) (object Object, err error) {
	err = s.do(ctx, func(client *sftp.Client, _ *transfer) error {
		info, err := client.Stat(s.path(key))
		if err == nil {
			object = objectOf(info)
		}
		return err
	})
	return object, notFound(key, err)
}

func (s *sftpStore) List(ctx context.Context, dir string) (objects []Object, err error) {
	err = s.do(ctx, func(client *sftp.Client, _ *transfer) error {
		infos, err := client.ReadDir(s.path(dir))
		objects = nil
		for _, info := range infos {
			objects = append(objects, objectOf(info))
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return objects, err
}

func (s *sftpStore) Delete(ctx context.Context, key string) error {
	if err := s.do(ctx, func(client *sftp.Client, _ *transfer) error { return client.Remove(s.path(key)) }); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *sftpStore) Close() error {
	if conn := <-s.current; conn != nil {
		_ = conn.socket.Close() // every write has been answered
	}
	s.current <- nil
	return nil
}
