package notifier

import (
	"encoding/json"
	"fmt"
	"time"
)

const foreignReply = "the reply is not this service's: check the url and any proxy"

// transientCodes are a service's codes after which another try can help, each with the pause that it calls for.
type transientCodes map[json.Number]time.Duration

// verdict judges a reply by its code. A missing code is a failure, so that a proxy's page or {} does not pass for a success.
func verdict(code, success json.Number, text string, retry transientCodes) *Error {
	switch code {
	case success:
		return nil
	case "":
		return &Error{reason: foreignReply}
	}
	pause, temporary := retry[code]
	return &Error{Temporary: temporary, RetryAfter: pause, reason: fmt.Sprintf("refused with code %s: %s", code, text)}
}

// decode leaves missing what a reply lacks.
func decode[Reply any](body []byte) (reply Reply) {
	_ = json.Unmarshal(body, &reply)
	return reply
}

// judgeErrcode judges the reply that DingTalk and WeCom share. The code may be a number or a string.
func judgeErrcode(retry transientCodes) func([]byte) *Error {
	return func(body []byte) *Error {
		reply := decode[struct {
			Code json.Number `json:"errcode"`
			Text string      `json:"errmsg"`
		}](body)
		return verdict(reply.Code, "0", reply.Text, retry)
	}
}

// judgeCode judges a reply with a `code`, and its words in `msg` or `message`.
func judgeCode(success json.Number, retry transientCodes) func([]byte) *Error {
	return func(body []byte) *Error {
		reply := decode[struct {
			Code    json.Number `json:"code"`
			Msg     string      `json:"msg"`
			Message string      `json:"message"`
		}](body)
		return verdict(reply.Code, success, reply.Msg+reply.Message, retry)
	}
}
