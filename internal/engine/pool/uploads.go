package pool

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// This file lists what a run sends, and checks it in preflight.

// upload is something to send, and where to, relative to the job's folder.
type upload struct {
	*transfer.Bundle
	source, dest string
	data         bool
}

// uploads lists the work directory and the data as they are now. A job here runs in its work directory itself.
func (c *controller) uploads(here bool, staged []inputs.Data) ([]upload, error) {
	var all []upload
	dir, secrets := c.Job.Workdir, c.ownSecrets()
	if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
		return nil, msg.WorkdirMissing.With("path", dir)
	}
	if dir != "" && !here {
		bundle, err := transfer.Workdir(dir, secrets, c.notInWorkdir()...)
		if err != nil {
			return nil, cannotSend(dir, err)
		}
		all = append(all, upload{bundle, dir, ".", false})
	}
	for _, entry := range c.Job.Data {
		source, dest := dataPaths(entry)
		if slices.ContainsFunc(staged, func(d inputs.Data) bool { return d.Source == source }) {
			continue
		}
		bundle, err := transfer.Data(source, secrets)
		if err != nil {
			return nil, cannotSend(source, err)
		}
		all = append(all, upload{bundle, source, dest, true})
	}
	return all, nil
}

func cannotSend(path string, err error) error {
	if msg.WorkdirTooLarge.Is(err) || msg.HoldsOwnSecret.Is(err) {
		return err
	}
	return msg.CannotSend.With("path", path, "detail", err)
}

// notInWorkdir lists what lies in the work directory and is not sent with it: an earlier run's results,
// which must not come back as this one's, and data sets that --data puts in the same place.
func (c *controller) notInWorkdir() (names []string) {
	if output := c.spared().Output; output != "." && filepath.IsLocal(output) {
		names = append(names, output)
	}
	for _, entry := range c.Job.Data {
		source, dest := dataPaths(entry)
		if name := path.Clean(dest); name != "." && filepath.Join(c.Job.Workdir, name) == source {
			names = append(names, name)
		}
	}
	return names
}

// ownSecrets are what must never reach another machine.
func (c *controller) ownSecrets() transfer.Secrets {
	secrets := transfer.Secrets{Paths: []string{c.config.Path, c.env.Ledger.Home()}, Tokens: c.config.Tokens()}
	if c.Job.File != "" && len(c.Job.Env)+len(c.Job.Notify) > 0 { // their values may be written out in it
		secrets.Paths = append(secrets.Paths, c.Job.File)
	}
	for _, m := range c.markets {
		secrets.Tokens = append(secrets.Tokens, m.Config.Token)
	}
	for _, token := range secrets.Tokens {
		if _, private, pair := strings.Cut(token, ":"); pair { // a public and a private key
			secrets.Tokens = append(secrets.Tokens, private)
		}
	}
	return secrets
}

func (c *controller) checkUploads() error {
	uploads, err := c.uploads(!c.hasRemotePlace(), nil)
	for _, u := range uploads {
		c.announceUpload(u)
		if !c.toSharedDisk(u) {
			c.uploadBytes += u.Bytes
		}
	}
	if err != nil {
		return err
	}
	layout := transfer.Layout{}
	for _, u := range uploads {
		layout.Add(u.Bundle, u.dest)
	}
	lines := []string{c.Job.Setup, c.Job.Script, commandLine(c.Job.Command), commandLine(c.Job.ResumeCommand)}
	if err := c.checkTokens(uploads, lines); err != nil {
		return err
	}
	c.PowerOff = layout.PowerOff(lines...)
	if c.PowerOff != "" && len(c.markets) > 0 {
		c.warn(msg.JobPowersOff.With("command", c.PowerOff))
	}
	return c.checkScripts(layout, lines)
}

// toSharedDisk reports whether an upload goes to a market's shared folder, which takes no room on the machine's disk.
func (c *controller) toSharedDisk(u upload) bool {
	dest := u.dest
	if !path.IsAbs(dest) {
		dest = path.Join(c.Job.RemoteDir, dest)
	}
	return slices.ContainsFunc(c.markets, func(m *market) bool { return agent.OnSharedDisk(dest, m.traits().SharedDir) })
}

func (c *controller) announceUpload(u upload) {
	const large = 1 << 30
	c.notice(msg.WillSend.With("path", u.source, "files", u.Files, "size", event.Bytes(u.Bytes)))
	if len(u.LeftOut) > 0 {
		c.notice(msg.LeftOut.With("count", len(u.LeftOut), "names", msg.Few(u.LeftOut)))
	}
	if len(u.Credentials) > 0 {
		c.warn(msg.CredentialsLeftOut.With("count", len(u.Credentials), "names", msg.Few(u.Credentials), "first", u.Credentials[0]))
	}
	if len(u.OwnSecrets) > 0 {
		c.warn(msg.OwnSecretsLeftOut.With("count", len(u.OwnSecrets), "names", msg.Few(u.OwnSecrets)))
	}
	if store, _ := c.reachableStore(); u.Bytes > large && (store == nil || !u.data) { // checkStore words that error
		c.warn(msg.LargeUpload.With("size", event.Bytes(u.Bytes)))
	}
}

func commandLine(command []string) string {
	if len(command) == 1 && strings.Contains(command[0], " ") {
		return command[0]
	}
	return shell.Quote(command...)
}

// checkTokens refuses a job that would take an account's token to a rented machine, or that runs a file which stays here for holding one.
func (c *controller) checkTokens(uploads []upload, lines []string) error {
	text := strings.Join(lines, "\n")
	for _, u := range uploads {
		for _, name := range u.OwnSecrets {
			if path.Ext(name) != ".yaml" && !strings.HasSuffix(name, "/") && slices.Contains(strings.Fields(strings.ReplaceAll(text, "./", "")), name) {
				return msg.HoldsOwnSecret.With("path", filepath.Join(u.source, name))
			}
		}
	}
	switch secrets := c.ownSecrets(); {
	case len(c.markets) == 0:
	case secrets.In(strings.Join(c.Job.Env, "\n")):
		return msg.HoldsOwnSecret.With("path", "--env")
	case secrets.In(text):
		return msg.HoldsOwnSecret.With("path", "-- COMMAND")
	}
	return nil
}

// checkScripts refuses a job that would get its machine only to fail at a carriage return.
func (c *controller) checkScripts(layout transfer.Layout, lines []string) error {
	run, others := layout.WindowsScripts(lines...)
	if len(run) > 0 {
		return msg.WindowsScript.With("file", run[0])
	} else if len(others) > 0 {
		c.warn(msg.OtherWindowsScripts.With("file", others[0], "count", len(others)))
	}
	return nil
}

// checkDisks leaves out the markets whose machines would have too small a disk for what is sent.
func (c *controller) checkDisks(ctx context.Context) error {
	if len(c.Job.Instances) > 0 { // each has its own, which checkInstance sees
		return nil
	}
	roomy, err := c.eachMarket(ctx, c.markets, func(_ context.Context, m *market) error {
		disk := max(cmp.Or(c.Job.Disk, m.traits().DiskBytes), m.traits().MinDiskBytes)
		if disk == 0 || c.uploadBytes < disk {
			return nil
		}
		const headroomGiB = 20
		return msg.TooLargeForDisk.With("size", event.Bytes(c.uploadBytes), "account", m.Name, "disk", event.Bytes(disk), "enough", c.uploadBytes>>30+headroomGiB)
	})
	if err == nil {
		c.keepMarkets(roomy)
	}
	return err
}

// checkRoom refuses a server or a cluster whose disk has no room for what is sent.
func (s *seat) checkRoom(ctx context.Context, client agent.Client) error {
	const worthAsking = 16 << 20 // less is found out soon enough by sending it
	if s.Host == "" || s.c.uploadBytes < worthAsking || s.c.Job.RemoteDir != "" {
		return nil
	}
	facts, err := client.Hello(ctx, s.Config.Dir)
	if err == nil && facts.Free >= 0 && facts.Free < s.c.uploadBytes {
		return msg.TooLargeForSite.With("size", event.Bytes(s.c.uploadBytes), "dir", facts.DataDir, "free", event.Bytes(facts.Free))
	}
	return err
}
