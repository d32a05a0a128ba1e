package notifier

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"
)

// mailServer has the habits of QQ's: GBK in its refusals, the login as the only sender, and nonsense after the mail.
type mailServer struct {
	tls *tls.Config
	// dataReply ends the mail.
	dataReply string
	// busy refuses the greeting.
	busy bool
	// rsaOnly offers no key exchange but RSA's, which Go's client does not use.
	rsaOnly bool
	heard   []string
	mail    []byte
}

func (s *mailServer) serve(conn net.Conn) {
	defer conn.Close()
	text := textproto.NewConn(conn)
	for reply := "220 ready"; text.PrintfLine("%s", reply) == nil; {
		if reply == "220 go ahead" {
			text = textproto.NewConn(tls.Server(conn, s.tls))
		}
		line, err := text.ReadLine()
		if strings.HasPrefix(reply, "354") {
			rest, _ := text.ReadDotBytes()
			s.mail, reply = append([]byte(line+"\n"), rest...), s.dataReply
			continue
		} else if err != nil {
			return
		}
		s.heard, reply = append(s.heard, line), s.answer(line)
	}
}

func (s *mailServer) answer(line string) string {
	switch verb, rest, _ := strings.Cut(line, " "); {
	case s.busy:
		return "421 too many connections"
	case verb == "EHLO" && s.tls != nil:
		return "250-hello\r\n250-STARTTLS\r\n250 AUTH LOGIN PLAIN"
	case verb == "STARTTLS":
		return "220 go ahead"
	case verb == "AUTH" && rest == "PLAIN "+base64.StdEncoding.EncodeToString([]byte("\x00me@example.com\x00the-hidden-key")):
		return "235 ok"
	case verb == "AUTH":
		return "535 \xca\xda\xc8\xa8\xc2\xeb"
	case verb == "MAIL" && rest != "FROM:<me@example.com>":
		return "553 Mail from must equal authorized user"
	case verb == "DATA":
		return "354 go on"
	case verb == "QUIT":
		return "\x00\x00\x00\x1a"
	}
	return "250 ok"
}

// sendTo sends one message to a server on loopback, and returns when that has seen the connection end.
func (s *mailServer) sendTo(t *testing.T, scheme, secret string, encrypts bool, text string) error {
	t.Helper()
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if encrypts {
		s.tls = certified.TLS.Clone()
	}
	if s.rsaOnly {
		s.tls.MaxVersion, s.tls.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}
	}
	if scheme == "smtps" {
		listener = tls.NewListener(listener, s.tls)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			s.serve(conn)
		}
	})
	channel, err := New(Config{URL: scheme + "://me@example.com@" + listener.Addr().String(), Secret: secret, To: "a@example.com, b@example.com", Transport: certified.Client().Transport})
	if err != nil {
		t.Fatal(err)
	}
	return channel.Send(t.Context(), Message{Text: text})
}

func TestMailArrivesAsText(t *testing.T) {
	subject := strings.Repeat("抢到了", 20)
	for _, scheme := range []string{"smtps", "smtp"} {
		s := &mailServer{dataReply: "250 queued"}
		if err := s.sendTo(t, scheme, "the-hidden-key", true, subject+"\rBcc: x@example.com\n.\n第二行"); err != nil {
			t.Fatal(err)
		}
		m, err := mail.ReadMessage(bytes.NewReader(s.mail))
		if err != nil {
			t.Fatal(err)
		}
		got, _ := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
		body, _ := io.ReadAll(quotedprintable.NewReader(m.Body))
		if got != subject+" Bcc: x@example.com" || m.Header.Get("Bcc") != "" || !strings.Contains(string(body), "\n.\n第二行") || !slices.Contains(s.heard, "RCPT TO:<b@example.com>") {
			t.Errorf("%s: %q\n%s", scheme, s.heard, s.mail)
		}
	}
}

func TestMailRefusals(t *testing.T) {
	for _, c := range []struct {
		secret, dataReply, says string
		encrypts, temporary     bool
	}{
		{"wrong", "", "authorisation code as the secret (code 535", true, false},
		{"the-hidden-key", "451 later", "451", true, true},
		{"the-hidden-key", "", "no encryption", false, false},
	} {
		s := &mailServer{dataReply: c.dataReply}
		failure, ok := errors.AsType[*Error](s.sendTo(t, "smtp", c.secret, c.encrypts, "x"))
		if !ok || failure.Temporary != c.temporary || !strings.Contains(failure.Error(), c.says) || !c.encrypts && len(s.heard) > 1 {
			t.Errorf("%s: %#v after %q", c.says, failure, s.heard)
		}
	}
}

func TestAMailServerWithOutdatedEncryptionIsNamed(t *testing.T) {
	for _, scheme := range []string{"smtps", "smtp"} {
		s := &mailServer{rsaOnly: true}
		if failure, ok := errors.AsType[*Error](s.sendTo(t, scheme, "the-hidden-key", true, "x")); !ok || failure.Temporary || !strings.Contains(failure.Error(), "outdated encryption") {
			t.Errorf("%s: %#v", scheme, failure)
		}
	}
}

func TestABusyMailServerIsTriedAgain(t *testing.T) {
	s := &mailServer{busy: true}
	if failure, ok := errors.AsType[*Error](s.sendTo(t, "smtp", "the-hidden-key", true, "x")); !ok || !failure.Temporary || !strings.Contains(failure.Error(), "421") {
		t.Errorf("%#v", failure)
	}
}
