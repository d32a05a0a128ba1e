package larkframe

import (
	"encoding/hex"
	"reflect"
	"testing"
)

// fromSDK is what the vendor's Go SDK, version 3.13, encodes for the frame in the first test.
const fromSDK = "08ac021080808080802018f681801020012a0d0a047479706512056576656e742a100a0a6d6573736167655f696412026d3132046a736f6e3a0042027b7d4a036c6f67"

func TestAFrameOfTheVendorsIsReadAndSentBackWhole(t *testing.T) {
	data, err := hex.DecodeString(fromSDK)
	if err != nil {
		t.Fatal(err)
	}
	f := Unmarshal(data)
	if f.Seq != 300 || f.Log != 1<<40 || f.Service != 33554678 || f.Method != Data || f.Get("type") != "event" || f.Get("message_id") != "m1" || string(f.Payload) != "{}" {
		t.Errorf("got %+v", f)
	}
	if again := f.Marshal(); len(again) != len(data) || !reflect.DeepEqual(Unmarshal(again), f) {
		t.Errorf("got %x", again)
	}
	for length := range data {
		if cut := Unmarshal(data[:length]); len(cut.Marshal()) > len(data) {
			t.Errorf("the first %d bytes gave %+v", length, cut)
		}
	}
}

func TestPartsAreJoinedInAnyOrder(t *testing.T) {
	var parts Parts
	join := func(id, seq, text string) string {
		payload, _ := parts.Join(Frame{Headers: []Header{{"message_id", id}, {"sum", "2"}, {"seq", seq}}, Payload: []byte(text)})
		return string(payload)
	}
	got := []string{join("a", "1", "cd"), join("b", "0", "x"), join("a", "7", "?"), join("a", "0", "ab"), join("b", "1", "")}
	if want := []string{"", "", "", "abcd", "x"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
