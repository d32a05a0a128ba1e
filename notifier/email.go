package notifier

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// email logs in as the URL's user, which is also the sender: QQ and 163 take no other.
var email = service{
	kind: "email", at: func(u *url.URL) bool { return u.Scheme == "smtps" || u.Scheme == "smtp" }, takesSecret: true, takesTo: true,

	aim: func(t *target) error {
		password, _ := t.url.User.Password()
		t.key, t.To = cmp.Or(t.Secret, password), cmp.Or(t.To, t.take("to"), t.url.User.Username())
		if from, err := mail.ParseAddress(t.url.User.Username()); err != nil || from.Address != t.url.User.Username() || t.key == "" {
			return errors.New("e-mail needs a url such as smtps://me@qq.com@smtp.qq.com, and the authorisation code as its secret")
		}
		if _, err := mail.ParseAddressList(t.To); err != nil {
			return fmt.Errorf("`to` must be e-mail addresses with commas between: %w", err)
		}
		return nil
	},

	send: func(ctx context.Context, t target, m Message) *Error {
		return judgeMail(sendMail(ctx, t, m))
	},
}

// badLogin is the reply of a mail server that refuses the user or the password.
const badLogin = 535

func judgeMail(err error) *Error {
	refusal, answered := errors.AsType[*textproto.Error](err)
	switch {
	case err == nil:
		return nil
	case answered && refusal.Code == badLogin:
		return &Error{reason: fmt.Sprintf("the login was refused: turn SMTP on for the mailbox, and give its authorisation code as the secret (code %d: %s)", refusal.Code, refusal.Msg)}
	case answered:
		return &Error{Temporary: refusal.Code/100 == 4, reason: fmt.Sprintf("refused with code %d: %s", refusal.Code, refusal.Msg)}
	case outdatedTLS.MatchString(err.Error()):
		return &Error{reason: fmt.Sprintf("the server offers only outdated encryption, so the password was not sent: use another mailbox (%v)", err)}
	}
	return &Error{Temporary: !errors.Is(err, errNoTLS), reason: err.Error()}
}

// outdatedTLS finds a handshake in which the two sides had no version or cipher in common. Package tls has no types for those errors.
var outdatedTLS = regexp.MustCompile(`tls: (handshake failure|insufficient security|protocol version not supported|server selected unsupported protocol version)`)

var errNoTLS = errors.New("the server offers no encryption, so the password was not sent: use smtps://")

func sendMail(ctx context.Context, t target, m Message) error {
	dial, secure := new(net.Dialer).DialContext, &tls.Config{MinVersion: tls.VersionTLS12}
	if transport, ok := t.Transport.(*http.Transport); ok {
		secure = cmp.Or(transport.TLSClientConfig.Clone(), secure)
		if transport.DialContext != nil {
			dial = transport.DialContext
		}
	}
	host, implicit := t.url.Hostname(), t.url.Scheme == "smtps"
	secure.ServerName, secure.NextProtos = host, nil
	raw, err := dial(ctx, "tcp", net.JoinHostPort(host, cmp.Or(t.url.Port(), map[bool]string{true: "465", false: "587"}[implicit])))
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if implicit {
		conn = tls.Client(raw, secure)
	}
	client, err := smtp.NewClient(conn, host)
	if err != nil {
		return err
	}
	// Extension would greet too, but takes a failed greeting for a server without encryption.
	if err := client.Hello("localhost"); err != nil {
		return err
	}
	if !implicit {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return errNoTLS
		} else if err := client.StartTLS(secure); err != nil {
			return err
		}
	}
	return submit(client, t, m)
}

func submit(client *smtp.Client, t target, m Message) error {
	from := t.url.User.Username()
	recipients, err := mail.ParseAddressList(t.To)
	if err == nil {
		err = client.Auth(smtp.PlainAuth("", from, t.key, t.url.Hostname()))
	}
	if err == nil {
		err = client.Mail(from)
	}
	var to []string
	for i := 0; i < len(recipients) && err == nil; i++ {
		to, err = append(to, recipients[i].String()), client.Rcpt(recipients[i].Address)
	}
	if err != nil {
		return err
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	// The subject is folded between its encoded words.
	subject := strings.ReplaceAll(mime.BEncoding.Encode("utf-8", title(m.Text, 100)), "?= =?", "?=\r\n =?")
	_, headErr := fmt.Fprintf(data, "From: <%s>\r\nTo: %s\r\nSubject: %s\r\nDate: %s\r\nMIME-Version: 1.0\r\n"+
		"Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n", from, strings.Join(to, ", "), subject, t.Now().Format(time.RFC1123Z))
	body := quotedprintable.NewWriter(data)
	_, bodyErr := io.WriteString(body, m.Text)
	if err := cmp.Or(headErr, bodyErr, body.Close(), data.Close()); err != nil {
		return err
	}
	_ = client.Quit() // QQ answers this with nonsense, although the mail has arrived
	return nil
}
