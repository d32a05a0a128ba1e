package sshhosts

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/desktop"
)

// ProxyWord is the command that ssh runs to reach a rental.
const ProxyWord = "ssh-proxy"

// Clients are the ssh programs that may use the machines of a state folder.
type Clients string

// wslFile, in the state folder, has the Windows side once it has been found. A process that Windows' ssh starts need not ask again.
const wslFile = "ssh_config.wsl"

// All returns this system's ssh, and then that of Windows if [Clients.FindWindows] has found it.
func (state Clients) All() ([]Client, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	program, err := executable()
	if err != nil {
		return nil, err
	}
	// An editor does not pass SNIPE_HOME on.
	proxy := []string{filepath.ToSlash(program), ProxyWord, "--home", filepath.ToSlash(string(state))}
	all := []Client{{Identity: remote.Identity(state), config: configIn(home), syntax: remote.LocalSyntax(), proxy: proxy}}

	noted, _ := os.ReadFile(filepath.Join(string(state), wslFile)) // there is none outside WSL
	if fields := strings.Split(string(noted), "\n"); len(fields) == 3 {
		profile, distro, account := fields[0], fields[1], fields[2]
		all = append(all, Client{
			Identity: remote.Identity(filepath.Join(profile, ".ssh", "snipe-"+distro)), config: configIn(profile), syntax: remote.WindowsSyntax{Profile: profile},
			proxy: append([]string{"wsl.exe", "-d", distro, "-u", account, "--exec"}, proxy...), foreign: true,
		})
	}
	return all, nil
}

func configIn(home string) userConfig { return userConfig(filepath.Join(home, ".ssh", "config")) }

// executable prefers the name on the PATH: a package manager's link outlives the version that it points to.
func executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	onPath, _ := exec.LookPath("snipe") // if snipe is not on the PATH, the Stat below fails
	own, ownErr := os.Stat(self)
	if found, err := os.Stat(onPath); err == nil && ownErr == nil && os.SameFile(own, found) {
		return filepath.Abs(onPath)
	}
	return self, nil
}

// Programs returns the ssh programs whose hosts a machine's name could shadow.
func Programs() []string {
	if desktop.WSLDistro() != "" {
		return []string{"ssh", "ssh.exe"}
	}
	return []string{"ssh"}
}

// FindWindows notes, under WSL, where the Windows user's files are. Their editor runs on that side. Elsewhere it does nothing.
func (state Clients) FindWindows(ctx context.Context) error {
	distro := desktop.WSLDistro()
	if distro == "" {
		return nil
	}
	account, err := user.Current()
	if err != nil {
		return err
	}
	// Without /u the answer is in a code page, which would garble a Chinese name.
	answer, err := exec.CommandContext(ctx, "cmd.exe", "/u", "/d", "/c", "echo", "%USERPROFILE%").Output()
	if err != nil {
		return fmt.Errorf("cmd.exe: %w", err)
	}
	if answer, err = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(answer); err != nil {
		return err
	}
	profile, err := exec.CommandContext(ctx, "wslpath", "-u", strings.TrimSpace(string(answer))).Output()
	if err != nil {
		return fmt.Errorf("wslpath: %w", err)
	}
	return atomicfile.WriteSynced(filepath.Join(string(state), wslFile), []byte(strings.TrimSpace(string(profile))+"\n"+distro+"\n"+account.Username))
}
