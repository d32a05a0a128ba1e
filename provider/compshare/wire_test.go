package compshare

import (
	"encoding/json"
	"testing"

	"github.com/gpu-snipe/snipe/provider"
)

// The vector was confirmed with the vendor's signer.
func TestSignature(t *testing.T) {
	call := params{"Zone": "cn-wlcb-01", "UHostId": "uhost-demo1", "Region": "cn-wlcb", "PublicKey": "pub-demo", "Action": "StartCompShareInstance"}
	if got := call.signature("priv-demo"); got != "76f0947e2dafb003598fa59d7a0b663623aaa059" {
		t.Errorf("got %s", got)
	}
}

func TestLogins(t *testing.T) {
	for text, want := range map[string]provider.Login{
		`{"SshLoginCommand":"ssh -p 23 root@203.0.113.9","Password":"ZXhhbXBsZQ==","Memory":65536}`:  {User: "root", Host: "203.0.113.9", Port: 23, Password: "example"},
		`{"SshLoginCommand":"ssh root@a-p1.example.test -p 24","Password":"plain123","Memory":"64"}`: {User: "root", Host: "a-p1.example.test", Port: 24, Password: "plain123"},
		`{"SshLoginCommand":"ssh ubuntu@203.0.113.9","StartTime":"","ReleaseTime":null}`:             {User: "ubuntu", Host: "203.0.113.9", Port: 22},
		`{"SshLoginCommand":"ssh -oProxyCommand=x@y"}`:                                               {},
	} {
		var row instanceRow
		if err := json.Unmarshal([]byte(text), &row); err != nil || row.login() != want {
			t.Errorf("%s: got %+v, %v", text, row.login(), err)
		}
	}
}
