package provider

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestAnErrorIsShownInTheUsersLanguage(t *testing.T) {
	for kind := range wordings {
		if err := Errorf(kind, "its words"); msg.Unexpected.With("detail", err).Error() != "Unexpected error: "+err.Error() {
			t.Errorf("%v has other words in English", kind)
		}
	}
	for want, err := range map[string]error{
		"意外错误：没有空闲的卡：sold out":              Errorf(ErrNoCapacity, "sold out"),
		"意外错误：被拒绝：账号没有默认项目":                 Wrap(ErrRefused, msg.NoDefaultProject.With()),
		"意外错误：a second factor is needed: x": Errorf(ErrSecondFactor, "x"),
	} {
		if got := msg.Unexpected.With("detail", err).In(msg.Chinese); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
