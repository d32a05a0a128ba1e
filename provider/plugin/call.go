package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/redact"
	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	version = 1
	// callTime is that of an HTTP request. The wait that reconciles a lost order counts on no call lasting longer.
	callTime = 30 * time.Second
	// longestQuote is in characters. Only quotedBytes of a stream are searched for secrets, and shown.
	longestQuote, quotedBytes = 300, 1 << 16
	tracedBytes               = 1 << 20
)

type call string

// The calls that every plug-in answers, and then its abilities.
const (
	callDescribe call = "describe"
	callModels   call = "models"
	callLook     call = "look"
	callOrder    call = "order"
	callList     call = "list"
	callStop     call = "stop"

	callStart      call = "start"
	callRelease    call = "release"
	callStopAt     call = "stop_at"
	callBalance    call = "balance"
	callInstallKey call = "install_key"
)

// unclear is the kind of a failure that says nothing of what the call did.
func (c call) unclear() error {
	switch c {
	case callDescribe, callModels, callLook, callList, callBalance:
		return provider.ErrUnavailable
	}
	return provider.ErrOutcomeUnknown
}

type request struct {
	Protocol int               `json:"protocol"`
	Call     call              `json:"call"`
	Token    string            `json:"token"`
	BaseURL  string            `json:"base_url"`
	Options  map[string]string `json:"options"`
	Params   params            `json:"params"`
}

// params has the parameters of all calls.
type params struct {
	Want      *want           `json:"want,omitempty"`
	Page      int             `json:"page,omitempty"`
	Offer     *offer          `json:"offer,omitempty"`
	Name      string          `json:"name,omitempty"`
	ID        string          `json:"id,omitempty"`
	PublicKey string          `json:"public_key,omitempty"`
	At        json.RawMessage `json:"at,omitempty"`
}

type reply struct {
	Result *json.RawMessage `json:"result"`
	Error  *struct {
		Kind       string  `json:"kind"`
		Code       string  `json:"code"`
		Message    string  `json:"message"`
		RetryAfter float64 `json:"retry_after"`
	} `json:"error"`
}

// A result says what is wrong with it, once it has been decoded.
type result interface {
	check(provider.Traits) error
}

var kinds = map[string]error{
	"no_capacity": provider.ErrNoCapacity, "throttled": provider.ErrThrottled, "credentials": provider.ErrCredentials,
	"no_funds": provider.ErrNoFunds, "not_found": provider.ErrNotFound, "refused": provider.ErrRefused,
}

// call runs the plug-in once.
func (m *market) call(ctx context.Context, c call, p params, into result) error {
	sent := request{Protocol: version, Call: c, BaseURL: strings.TrimRight(m.config.BaseURL, "/"), Options: m.config.Options, Params: p}
	if sent.Options == nil {
		sent.Options = map[string]string{}
	}
	if c != callDescribe {
		sent.Token = m.token
		if m.config.Charge != nil {
			if err := m.config.Charge(ctx); err != nil {
				return provider.Errorf(provider.ErrUnavailable, "%v", err)
			}
		}
	}
	stdin, err := json.Marshal(sent)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return provider.Errorf(provider.ErrUnavailable, "%v", err)
	}

	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	stdout, stderr, err := m.launch(limited, append(stdin, '\n'))
	switch {
	case err == nil:
		err = m.read(c, stdout, stderr, into)
	case errors.Is(err, provider.ErrUnavailable):
		err = m.broken(provider.ErrUnavailable, c, err, nil, nil)
	case ctx.Err() != nil:
		err = provider.Errorf(c.unclear(), "%s %s: %v", m.program, c, ctx.Err())
	case limited.Err() != nil:
		err = m.broken(c.unclear(), c, fmt.Errorf("it did not end within %v", callTime), stdout, stderr)
	default:
		err = m.broken(c.unclear(), c, err, stdout, stderr)
	}
	if m.config.Trace != nil {
		m.config.Trace(began, []byte(m.redact(stdin)), []byte(m.redact(stdout[:min(len(stdout), tracedBytes)])), err)
	}
	return err
}

// read decodes the reply of a plug-in that ended well.
func (m *market) read(c call, stdout, stderr []byte, into result) error {
	var said reply
	err := json.Unmarshal([]byte(textfile.Decode(stdout)), &said) // PowerShell writes a byte-order mark
	switch {
	case err != nil:
	case (said.Result == nil) == (said.Error == nil):
		err = errors.New("want either result or error")
	case said.Result != nil:
		if err = json.Unmarshal(*said.Result, into); err == nil {
			err = into.check(m.traits)
		}
	case kinds[said.Error.Kind] == nil && said.Error.Kind != "unknown":
		err = fmt.Errorf("there is no kind of error %.40q", said.Error.Kind)
	default:
		return &provider.Error{
			Kind: cmp.Or(kinds[said.Error.Kind], c.unclear()), Detail: m.head([]byte(said.Error.Code + " " + said.Error.Message)),
			UnknownCode: said.Error.Kind == "unknown" && said.Error.Code != "",
			RetryAfter:  time.Duration(min(max(said.Error.RetryAfter, 0), time.Hour.Seconds()) * float64(time.Second)),
		}
	}
	if err != nil {
		return m.broken(c.unclear(), c, fmt.Errorf("its reply is not understood: %w", err), stdout, stderr)
	}
	return nil
}

// brokenError is a failure of some kind that is also [ErrBroken].
type brokenError struct{ failure *provider.Error }

func (e brokenError) Error() string   { return e.failure.Error() }
func (e brokenError) Unwrap() []error { return []error{e.failure, ErrBroken} }

func (m *market) broken(kind error, c call, why error, stdout, stderr []byte) error {
	detail := fmt.Sprintf("%s %s: %s", m.program, c, m.head([]byte(why.Error())))
	if quote := m.head(stdout); quote != "" {
		detail += "; stdout: " + quote
	}
	if quote := m.tail(stderr); quote != "" {
		detail += "; stderr: " + quote
	}
	return brokenError{&provider.Error{Kind: kind, Detail: detail}}
}

func (m *market) redact(text []byte) string { return redact.Text(string(text), m.secrets...) }

func (m *market) line(text []byte) []rune {
	return []rune(printable(strings.Join(strings.Fields(m.redact(text)), " ")))
}

// head quotes the start of a text on one line, without secrets.
func (m *market) head(text []byte) string {
	line := m.line(text[:min(len(text), quotedBytes)])
	if len(line) > longestQuote {
		return string(line[:longestQuote]) + "…"
	}
	return string(line)
}

// tail quotes the end of a text, which is where a traceback names the error.
func (m *market) tail(text []byte) string {
	line := m.line(text[max(len(text)-quotedBytes, 0):])
	if len(line) > longestQuote {
		return "…" + string(line[len(line)-longestQuote:])
	}
	return string(line)
}
