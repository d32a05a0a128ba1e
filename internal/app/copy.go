package app

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/filecopy"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// copyPath is an argument of `snipe cp`. machine is empty for this computer.
type copyPath struct{ typed, machine, path string }

// parseCopyPath reads NAME:PATH as scp does. A drive's letter, or a slash before the colon, makes a path local.
func parseCopyPath(text string) copyPath {
	machine, path, found := strings.Cut(text, ":")
	if !found || machine == "" || filepath.VolumeName(text) != "" || strings.ContainsAny(machine, `/\`) {
		return copyPath{typed: text, path: filepath.ToSlash(text)}
	}
	return copyPath{text, machine, path}
}

// Copy copies files and folders between this computer and one machine, whose paths are NAME:PATH.
func (a *App) Copy(ctx context.Context, sources []string, destination string) error {
	to := parseCopyPath(destination)
	name := cmp.Or(to.machine, parseCopyPath(sources[0]).machine)
	var from []copyPath
	for _, text := range sources {
		source := parseCopyPath(text)
		if (source.machine == "") == (to.machine == "") || source.machine != "" && source.machine != name {
			return msg.CopyNeedsOneMachine.With()
		}
		from = append(from, source)
	}
	m, err := a.findMachine(name)
	if err != nil {
		return err
	}
	var copyOne copier = download{m}
	if to.machine != "" {
		if copyOne, err = m.upload(from); err != nil {
			return err
		}
	}
	client, err := m.connect(ctx, remote.Link)
	if err != nil {
		return err
	}
	defer client.Link.Close()
	for _, source := range from {
		target := filecopy.Target{Path: to.path, Into: len(from) > 1 || strings.HasSuffix(to.path, "/"), Name: filecopy.NameOf(source.path)}
		got, err := copyOne.copy(ctx, client, source, target)
		if err == nil {
			err = a.reportCopy(source, got)
		}
		if err != nil {
			return cmp.Or[error](ctx.Err(), msg.NotCopied.With("path", source.typed, "detail", err))
		}
	}
	return nil
}

func (a *App) reportCopy(source copyPath, got transfer.Received) error {
	say := a.options.Say
	say(msg.Copied.With("path", source.typed, "to", got.Dir, "files", got.Files, "size", event.Bytes(got.Bytes)))
	if len(got.Displaced) > 0 {
		say(protocol.SetAside(got.Aside, got.Displaced))
	}
	if len(got.Dangling) > 0 {
		say(msg.LinksNotCopied.With("names", msg.Few(got.Dangling)))
	}
	var missing []string
	for _, m := range got.Missing {
		missing = append(missing, m.String())
	}
	if len(missing) > 0 {
		return msg.SomeNotFetched.With("count", len(missing), "names", msg.Few(missing))
	}
	return nil
}

// copier is one direction of `snipe cp`.
type copier interface {
	copy(ctx context.Context, client agent.Client, source copyPath, to filecopy.Target) (transfer.Received, error)
}

type download struct{ *usedMachine }

func (d download) copy(ctx context.Context, client agent.Client, source copyPath, to filecopy.Target) (transfer.Received, error) {
	to.Path = filepath.Clean(home.Expand(to.Path))
	return client.CopyOut(ctx, d.Dir, source.path, to, d.progress(source.typed, true))
}

type upload struct {
	*usedMachine
	bundles map[copyPath]*transfer.Bundle
}

// upload lists what is to be sent, so that a mistake shows before anything is. Credentials in a folder stay at home, as for --data.
func (m *usedMachine) upload(sources []copyPath) (copier, error) {
	secrets, err := m.ownSecrets()
	if err != nil {
		return nil, err
	}
	u := upload{m, map[copyPath]*transfer.Bundle{}}
	for _, source := range sources {
		bundle, err := transfer.Data(home.Expand(source.path), secrets)
		if err != nil {
			return nil, msg.NotCopied.With("path", source.typed, "detail", err)
		}
		if len(bundle.Credentials) > 0 {
			m.app.options.Say(msg.CredentialsNotCopied.With("names", msg.Few(bundle.Credentials)))
		}
		if len(bundle.OwnSecrets) > 0 {
			m.app.options.Say(msg.SecretsNotCopied.With("names", msg.Few(bundle.OwnSecrets)))
		}
		u.bundles[source] = bundle
	}
	return u, nil
}

func (u upload) copy(ctx context.Context, client agent.Client, source copyPath, to filecopy.Target) (transfer.Received, error) {
	return client.CopyIn(ctx, u.bundles[source], u.Dir, to, u.progress(source.typed, false))
}

// ownSecrets are those of the configuration in force, and of the machine's own.
func (m *usedMachine) ownSecrets() (transfer.Secrets, error) {
	secrets := transfer.Secrets{Paths: []string{m.env.Ledger.Home()}}
	for _, path := range []string{"", m.Config} {
		cfg, err := m.env.Config(path)
		if err != nil {
			return secrets, err
		}
		secrets.Paths = append(secrets.Paths, cfg.Path)
		secrets.AddTokens(cfg.Tokens()...)
	}
	return secrets, nil
}
