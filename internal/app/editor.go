package app

import (
	"context"
	"net/url"
	"os/exec"

	"github.com/gpu-snipe/snipe/internal/base/desktop"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// editors are the programs that are looked for, in order. They take the same arguments.
var editors = []string{"code", "cursor"}

// Edit opens the job's folder on a named machine in an editor, which may be empty for the first that is found.
func (a *App) Edit(ctx context.Context, name, editor string) error {
	m, err := a.findMachine(name)
	if err != nil {
		return err
	}
	if _, err := m.env.Ledger.Definitions().Get(name); err != nil { // ssh knows only named machines, and not runs
		return err
	}
	config := &SSHConfig{a, m.env}
	if m.SharedAccount == nil { // log in first to get a useful error, since the editor would say only that it cannot connect
		if _, err := config.prepareLogin(ctx, name); err != nil {
			return err
		}
	}
	switch {
	case config.Installed():
		config.follow(ctx)
	case a.options.Confirm == nil || !a.options.Confirm(ctx, msg.AskToInclude.With()):
		return msg.EditorNeedsInclude.With()
	default:
		if err := config.Install(ctx); err != nil {
			return err
		}
	}
	if err := startEditor(editor, url.URL{Scheme: "vscode-remote", Host: "ssh-remote+" + name, Path: m.Dir}); err != nil {
		return msg.NoEditor.With("name", name, "dir", m.Dir, "detail", err)
	}
	a.options.Say(msg.Opening.With("what", m.Dir, "name", name))
	return nil
}

func startEditor(editor string, folder url.URL) error {
	for i := 0; editor == "" && i < len(editors); i++ {
		editor, _ = exec.LookPath(editors[i]) // it is empty if there is none
	}
	if editor == "" { // on macOS the program is on the PATH only on request
		link := url.URL{Scheme: "vscode", Host: folder.Scheme, Path: "/" + folder.Host + folder.Path}
		return desktop.Open(link.String())
	}
	return desktop.Start(editor, "--folder-uri", folder.String())
}
