// Package mainland opens a shell's way to Hugging Face and GitHub from a machine in mainland China.
package mainland

import (
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

const (
	// proxyScript is how AutoDL's machines offer a proxy for GitHub and Hugging Face.
	proxyScript = "/etc/network_turbo"
	// nearby are package mirrors and stores in China, which that proxy is thought to slow down.
	nearby = "localhost,127.0.0.1,.cn,.aliyun.com,.aliyuncs.com,.tencent.com,.myqcloud.com,.huaweicloud.com,.myhuaweicloud.com,.volces.com"
	// huggingFaceMirror serves a machine that has no such proxy.
	huggingFaceMirror = "https://hf-mirror.com"
)

// Way returns the shell lines that switch the machine's proxy on. If it has none, the variables name the mirror, unless the login names another.
// rootDir is empty on a real machine.
func Way(rootDir string, login profile.Environment) (script string, variables []string) {
	switch file := filepath.Join(rootDir, proxyScript); {
	case protocol.Exists(file):
		return ". " + shell.Quote(file) + " >/dev/null\n" + `export no_proxy="${no_proxy:+$no_proxy,}` + nearby + "\"\n", nil
	case login["HF_ENDPOINT"] == "":
		return "", []string{"HF_ENDPOINT=" + huggingFaceMirror}
	}
	return "", nil
}
