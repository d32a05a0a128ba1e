package redact

import "testing"

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`{"list":[{"root_password":"p","price":1.50,"name":"甲<b>","jupyter_token":""}]}`: `{"list":[{"jupyter_token":"","name":"甲<b>","price":1.50,"root_password":"***"}]}`,
		`{"env":{"A":"b"},"extra_env":[["A","b"]],"instance_api_key":7,"api_key":null}`:  `{"api_key":null,"env":"***","extra_env":"***","instance_api_key":"***"}`,
		`{"msg":"bad a/b+c","url":"https://h/?token=abc&x=1"}`:                           `{"msg":"bad ***","url":"https://h/?token=***&x=1"}`,
		`{"id":1,"Password": "a\"b c", "env": {"A": "b`:                                  `{"id":1,"Password": ***, "env": ***`,
		`{"inner":"{\"password\":\"p\"}"}`:                                               `{"inner":"{\"password\":***}"}`,
		`Action=Stop&PublicKey=pub&Signature=76f0&Note=a%2Fb%2Bc`:                        `Action=Stop&PublicKey=***&Signature=***&Note=***`,
		`<p>eyJhbGc.eyJleHA.c2ln has expired</p>`:                                        `<p>*** has expired</p>`,
		`{"errors":{"a/b+c":"unknown"}}`:                                                 `{"errors":{"***":"unknown"}}`,
		`Invalid user key: try again`:                                                    `Invalid user key: try again`,
	} {
		if got := Text(text, "a/b+c", ""); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
