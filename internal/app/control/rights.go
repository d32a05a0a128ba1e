package control

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// check refuses an action that is beyond the caller's rights. It returns the action as it is to be performed.
func (c *Control) check(action Action) (Action, error) {
	switch {
	case action.Work != nil:
		work := *action.Work
		work.Job = work.Job.Clone()
		work.Job.Caller, action.Work = job.Caller{Name: c.caller.Name, Request: action.Request}, &work
		return action, c.checkJob(&work.Job, work.Config)
	case action.Up != "":
		return action, c.checkUp(action.Up)
	}
	return action, c.checkExtension(action)
}

// checkJob narrows a job's accounts to the caller's, and gives one without a budget what the caller has left.
func (c *Control) checkJob(j *job.Job, configPath string) error {
	cfg, err := c.env.Config(configPath)
	if err != nil {
		return err
	}
	if j.Machine != "" { // a named machine bills to another run, and this job would start it if it were off
		if c.caller.Confined || c.caller.Spend != nil || c.caller.Accounts != nil {
			return msg.MachineNotAllowed.With("name", j.Machine)
		}
		return c.checkFolders(j)
	}
	places, err := account.Choose(cfg, c.env.Drivers, j.On)
	if err != nil {
		return err
	}
	if allowed := slices.DeleteFunc(slices.Clone(places.Markets), c.mayNotUse); len(j.On) == 0 && len(allowed) > 0 && len(allowed) < len(places.Markets) {
		j.On, places.Markets = allowed, allowed
	}
	accounts := slices.Clone(places.Markets)
	for _, shared := range places.SharedAccounts {
		if accounts = append(accounts, shared.Account); shared.IsThisComputer() && c.caller.Confined {
			return msg.LocalNotAllowed.With()
		}
	}
	if err := cmp.Or(c.checkAccounts(accounts), c.checkFolders(j), c.checkName(j.Name)); err != nil || len(places.Markets) == 0 {
		return err
	}
	j.Budget, err = c.fitBudget(j.Budget, cfg, places.Markets)
	return err
}

func (c *Control) mayNotUse(account string) bool {
	return c.caller.Accounts != nil && !slices.Contains(c.caller.Accounts, account)
}

func (c *Control) checkAccounts(accounts []string) error {
	if at := slices.IndexFunc(accounts, c.mayNotUse); at >= 0 {
		return msg.AccountNotAllowed.With("account", accounts[at], "allowed", c.caller.Accounts)
	}
	return nil
}

// checkName keeps a program from carrying on, or starting afresh, what a person has begun.
func (c *Control) checkName(name string) error {
	if name == "" || !c.caller.Confined {
		return nil
	}
	if _, err := c.find(name); msg.NotCallersRun.Is(err) {
		return msg.NameNotCallers.With("name", name)
	}
	return nil
}

// checkFolders covers all that a job reads or writes on this computer, also through links.
func (c *Control) checkFolders(j *job.Job) error {
	if c.caller.Folders == nil {
		return nil
	}
	var data []string
	for _, entry := range j.Data {
		source, _ := job.SplitData(entry)
		data = append(data, source)
	}
	if err := c.checkPaths(append([]string{j.Workdir, j.OutputTo, j.ScriptFile, j.Sweep.ParamFile}, data...)); err != nil {
		return err
	}
	return c.checkPaths(linkedFrom(j.Workdir, data))
}

// linkedFrom returns what the links in those folders would add to an upload. Preflight reports a folder that cannot be listed.
func linkedFrom(workdir string, data []string) (paths []string) {
	note := func(bundle *transfer.Bundle, _ error) {
		if bundle != nil {
			paths = append(paths, bundle.Followed...)
		}
	}
	if workdir != "" {
		note(transfer.Workdir(workdir, transfer.Secrets{}))
	}
	for _, source := range data {
		note(transfer.Data(source, transfer.Secrets{}))
	}
	return paths
}

func (c *Control) checkPaths(paths []string) error {
	for _, path := range paths {
		contains := func(folder string) bool {
			relative, err := filepath.Rel(resolved(folder), resolved(path))
			return err == nil && filepath.IsLocal(relative)
		}
		if path != "" && !slices.ContainsFunc(c.caller.Folders, contains) {
			return msg.FolderNotAllowed.With("path", path, "allowed", c.caller.Folders)
		}
	}
	return nil
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// checkUp takes the machine as it is defined. Under an allowance, it needs a budget of its own.
func (c *Control) checkUp(name string) error {
	def, err := c.runs.Definition(name)
	if err != nil {
		return err
	}
	defined, err := def.Job()
	if err != nil {
		return err
	}
	if named, err := pool.FindNamed(c.env, name); err == nil && named.Exists() {
		defined.On = []string{named.Lease.Account}
	}
	asDefined := defined.Clone()
	if err := c.checkJob(&defined, def.Config); err != nil {
		return err
	}
	if !slices.Equal(defined.On, asDefined.On) || defined.Budget.Amount != asDefined.Budget.Amount {
		return msg.MachineNotAllowed.With("name", name)
	}
	return nil
}

func (c *Control) checkExtension(action Action) error {
	found, err := c.find(action.Extends)
	switch {
	case err != nil:
	case action.Extension == job.Extension{}:
		err = msg.FlagNeeds.With("flag", "extend", "need", "--time / --budget")
	case found.sweep != nil:
		err = sweep.CheckExtension(found.sweep, action.Extension)
	default:
		err = pool.CheckExtension(found.run, action.Extension)
	}
	if err != nil {
		return err
	}
	places := found.pool()
	if err := c.checkAccounts(slices.Concat(places.Markets, places.SharedAccounts)); err != nil || c.caller.Spend == nil || len(places.Markets) == 0 {
		return err
	}
	// Another caller's run does not count against this caller's allowance, so extending it would be a way around the allowance.
	if found.job().Caller.Name != c.caller.Name || found.job().Budget.IsZero() {
		return msg.NotCallersRun.With("run", action.Extends)
	}
	cfg, err := c.env.Config(places.Config)
	if err == nil && !action.Extension.Budget.IsZero() {
		added := action.Extension.Budget
		added.Currency = cmp.Or(added.Currency, found.job().Budget.Currency)
		_, err = c.fitBudget(added, cfg, places.Markets)
	}
	return err
}
