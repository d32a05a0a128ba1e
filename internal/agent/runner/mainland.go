package runner

import (
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// This file is --mainland. It changes only the job's shell, so the agent's own traffic learns of no proxy.

const (
	// proxyScript is how AutoDL's machines offer a proxy for GitHub and Hugging Face.
	proxyScript = "/etc/network_turbo"
	// nearby are package mirrors and stores in China, which that proxy is thought to slow down.
	nearby = "localhost,127.0.0.1,.cn,.aliyun.com,.aliyuncs.com,.tencent.com,.myqcloud.com,.huaweicloud.com,.myhuaweicloud.com,.volces.com"
	// huggingFaceMirror serves a machine that has no such proxy.
	huggingFaceMirror = "https://hf-mirror.com"
)

func (l *login) hasProxyScript() bool { return protocol.Exists(filepath.Join(l.RootDir, proxyScript)) }

// mainlandProfile returns the shell lines that switch the machine's proxy on, if it has one.
func (l *login) mainlandProfile() string {
	if !l.spec.Mainland || !l.hasProxyScript() {
		return ""
	}
	return ". " + shell.Quote(filepath.Join(l.RootDir, proxyScript)) + " >/dev/null\n" + `export no_proxy="${no_proxy:+$no_proxy,}` + nearby + "\"\n"
}

// mainlandVariables names the mirror, unless the machine has a proxy or its login names another.
func (l *login) mainlandVariables(s jobshell.Shell) []string {
	if !l.spec.Mainland || l.hasProxyScript() || s.Login != nil && s.Login.Env["HF_ENDPOINT"] != "" {
		return nil
	}
	return []string{"HF_ENDPOINT=" + huggingFaceMirror}
}
