package compshare

import (
	"context"
	"crypto/sha1" //nolint:gosec // the market's signature
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// params are a call's, with arrays flattened as in Disks.0.Size.
type params map[string]string

// with returns a copy that has the others too.
func (p params) with(others params) params {
	all := params{}
	maps.Copy(all, p)
	maps.Copy(all, others)
	return all
}

func (p params) signature(privateKey string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p)) {
		text.WriteString(name + p[name])
	}
	sum := sha1.Sum([]byte(text.String() + privateKey)) //nolint:gosec // as above
	return hex.EncodeToString(sum[:])
}

// answer is the data of a successful reply.
type answer interface {
	// whole reports whether it has the fields that it must.
	whole() bool
}

// call sends one request, and decodes the reply into data unless that is nil.
func (m *market) call(ctx context.Context, effect wire.Effect, action string, given params, data answer) error {
	form := given.with(params{"Action": action, "PublicKey": m.publicKey})
	if m.project != "" {
		form["ProjectId"] = m.project
	}
	form["Signature"] = form.signature(m.client.Token)
	unclear := effect.Unclear()
	reply, err := m.client.Do(m.client.R().SetContext(ctx).SetQueryParam("Action", action).SetFormData(form), http.MethodPost, "/", effect)
	if err != nil {
		return err
	}
	var result struct {
		RetCode *int
		Message string
	}
	switch {
	case json.Unmarshal(reply.Body(), &result) != nil || result.RetCode == nil:
		return m.client.Strange(unclear, reply, "is not CompShare's reply to "+action)
	case *result.RetCode != 0:
		return m.refusal(effect, action, *result.RetCode, result.Message)
	case data != nil && (json.Unmarshal(reply.Body(), data) != nil || !data.whole()):
		return m.client.Strange(unclear, reply, "has an unknown shape for "+action)
	}
	return nil
}

// optional is a field that an instance can be stopped without. In another form it reads as missing, and fails no list.
type optional[T any] struct{ value T }

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	var value T
	if json.Unmarshal(data, &value) == nil {
		o.value = value
	}
	return nil
}

// loose is a whole number, which the market's documents have both bare and as a string.
type loose int64

func (n *loose) UnmarshalJSON(data []byte) error {
	digits := strings.Trim(string(data), `"`)
	if digits == "" {
		return nil
	}
	return json.Unmarshal([]byte(digits), (*int64)(n))
}
