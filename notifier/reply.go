package notifier

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
)

// verdict judges a reply whose code is 0 on success. A missing code is a failure,
// so that a proxy's page or {} does not pass for one.
func verdict(code json.Number, text string, temporary ...json.Number) *Error {
	switch code {
	case "0":
		return nil
	case "":
		return &Error{reason: "the reply is not this service's: check the url and any proxy"}
	}
	return &Error{Temporary: slices.Contains(temporary, code), reason: fmt.Sprintf("refused with code %s: %s", code, text)}
}

// judgeErrcode judges the reply that DingTalk and WeCom share. The code may be a number or a string.
func judgeErrcode(temporary ...json.Number) func([]byte) *Error {
	return func(body []byte) *Error {
		var reply struct {
			Code json.Number `json:"errcode"`
			Text string      `json:"errmsg"`
		}
		_ = json.Unmarshal(body, &reply) // leaves the code missing
		return verdict(reply.Code, reply.Text, temporary...)
	}
}

func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
