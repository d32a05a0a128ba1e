// Package larkframe reads and writes the protobuf frames of Feishu's long connection.
package larkframe

import (
	"bytes"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// Data is the method of a frame that carries an event. That of a ping is 0.
const Data = 1

// Frame is one binary message.
type Frame struct {
	Seq, Log, Service, Method uint64
	Headers                   []Header
	Payload                   []byte
	// other has the fields that are only sent back.
	other []byte
}

// Header is one of a frame's.
type Header struct{ Key, Value string }

const headersField, payloadField = 5, 8

// Get returns a header's value, or "".
func (f Frame) Get(key string) string {
	if at := slices.IndexFunc(f.Headers, func(h Header) bool { return h.Key == key }); at >= 0 {
		return f.Headers[at].Value
	}
	return ""
}

// numbers are the fields 1 to 4, which are required.
func (f *Frame) numbers() []*uint64 { return []*uint64{&f.Seq, &f.Log, &f.Service, &f.Method} }

// Marshal encodes it.
func (f Frame) Marshal() (data []byte) {
	for i, number := range f.numbers() {
		data = protowire.AppendVarint(protowire.AppendTag(data, protowire.Number(i+1), protowire.VarintType), *number)
	}
	for _, h := range f.Headers {
		data = appendBytes(data, headersField, appendBytes(appendBytes(nil, 1, []byte(h.Key)), 2, []byte(h.Value)))
	}
	return append(appendBytes(data, payloadField, f.Payload), f.other...)
}

func appendBytes(data []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(data, field, protowire.BytesType), value)
}

// Unmarshal decodes as much as is well formed.
func Unmarshal(data []byte) (f Frame) {
	eachField(data, func(field protowire.Number, value, whole []byte) {
		switch content, _ := protowire.ConsumeBytes(value); {
		case int(field) <= len(f.numbers()):
			*f.numbers()[field-1], _ = protowire.ConsumeVarint(value)
		case field == payloadField:
			f.Payload = content
		case field == headersField:
			texts := map[protowire.Number]string{}
			eachField(content, func(field protowire.Number, value, _ []byte) { texts[field], _ = protowire.ConsumeString(value) })
			f.Headers = append(f.Headers, Header{texts[1], texts[2]})
		default:
			f.other = append(f.other, whole...)
		}
	})
	return f
}

// eachField gives each field's value without its tag, and the whole of it.
func eachField(data []byte, take func(field protowire.Number, value, whole []byte)) {
	for len(data) > 0 {
		field, _, length := protowire.ConsumeField(data)
		if length < 0 {
			return
		}
		_, _, tag := protowire.ConsumeTag(data)
		take(field, data[tag:length], data[:length])
		data = data[length:]
	}
}

// Parts joins the payloads that come in several frames. The zero value is ready for use.
type Parts struct{ waiting map[string][][]byte }

// Join reports false while parts are missing.
func (p *Parts) Join(f Frame) (payload []byte, whole bool) {
	const mostParts, mostWaiting = 64, 16
	count, _ := strconv.Atoi(f.Get("sum")) // without it there is one
	at, _ := strconv.Atoi(f.Get("seq"))
	if count <= 1 {
		return f.Payload, true
	}
	if p.waiting == nil || len(p.waiting) > mostWaiting { // one that is dropped is sent again
		p.waiting = map[string][][]byte{}
	}
	id := f.Get("message_id")
	if p.waiting[id] == nil {
		p.waiting[id] = make([][]byte, min(count, mostParts))
	}
	parts := p.waiting[id]
	if at >= 0 && at < len(parts) {
		parts[at] = append([]byte{}, f.Payload...)
	}
	if slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil, false
	}
	delete(p.waiting, id)
	return bytes.Join(parts, nil), true
}
