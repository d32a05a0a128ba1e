package msg

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

// systemLocale returns the first of the preferred languages, which are printed as ("zh-Hans-CN", en).
func systemLocale() string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	list, _ := exec.CommandContext(ctx, "/usr/bin/defaults", "read", "-g", "AppleLanguages").Output() // If it fails, the language is English.
	first, _, _ := strings.Cut(string(list), ",")
	return strings.Trim(first, "()\" \t\n")
}
