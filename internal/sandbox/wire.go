package sandbox

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// object is a JSON object in a reply. The stand-in spells each reply out, as the wire has it.
type object = map[string]any

// restReply is a status with a JSON body.
type restReply struct {
	status int
	body   any
}

func (r restReply) write(w http.ResponseWriter) bool {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body) // the client may be gone
	}
	return r.status < http.StatusMultipleChoices
}

func decodeExactly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func readBody(r *http.Request) []byte {
	if r.Body == nil { // a request through Transport
		return nil
	}
	body, _ := io.ReadAll(r.Body) // a part of one is no valid JSON
	return body
}
