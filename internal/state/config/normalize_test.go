package config_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func loadTyped(t *testing.T, text string) (*config.Config, error) {
	drivers := provider.Registry{Drivers: []provider.Driver{
		{Name: "autodl", Options: map[string]string{"sub_account": ""}},
		{Name: "slurm", OpenScheduler: func(provider.Runner) provider.Scheduler { return nil }},
	}}
	return config.Load(testfiles.Tree{"c.yaml": text}.Write(t, t.TempDir())+"/c.yaml", false, drivers, func(string) string { return "" })
}

func TestWordsAreReadHoweverTheyWereTyped(t *testing.T) {
	c, err := loadTyped(t, `Accounts：
　Mine：{Provider: AutoDL，Token：007，options：{Sub-Account：true}}
　lab：{provider：Host，hosts：[gpu01，me@gpu02:22]}
notify:
  hook: {url: "http://chat.test/", events: Finished，Gave-Up}
`)
	if err != nil {
		t.Fatal(err)
	}
	if mine, err := c.Account("Mine"); err != nil || mine.Provider != "autodl" || mine.Token != "007" || mine.Options["sub_account"].Text != "true" {
		t.Errorf("got %+v, %v", mine, err)
	}
	if lab, err := c.Account("lab"); err != nil || !slices.Equal(lab.Hosts, []string{"gpu01", "me@gpu02:22"}) {
		t.Errorf("got %+v, %v", lab, err)
	}
	if hooks, err := c.Channels(nil); err != nil || !slices.Equal(hooks[0].Events, []string{"finished", "gave_up"}) {
		t.Errorf("got %+v, %v", hooks, err)
	}
}

func TestValuesThatWouldBeMisreadAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"accounts: {a: {provider: autodl, token: $MY_TOKEN}}":  "token: write a variable as ${NAME}",
		"accounts: {a: {provider: autodl, keep_alive: box}}":   "keep_alive: write true",
		"accounts: {a: {provider: autodl, keep_alive: yes}}":   "line 1: keep_alive: write true",
		"accounts: {a: {provider: autodl, keep_alive: [[a]]}}": "keep_alive: write true",
		"accounts: {a: {provider: slurm, cpus: -2}}":           "cpus: give a whole number from 1",
		"accounts: {a: {provider: slurm, dir: 'D:/jobs'}}":     "dir: this is a path on the GPU machine",
		"exchange_rates:\n  usd: ¥7\n  USD: ¥8":                "line 3: USD: it is given twice",
		"exchange_rates: {USD: $7.1}":                          "both its currencies",
	} {
		c, err := loadTyped(t, text)
		if err == nil {
			_, err = c.Account("a")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAKeyFileIsFoundFromTheConfigurationsFolder(t *testing.T) {
	c, err := loadTyped(t, `accounts: {lab: {provider: host, hosts: gpu01 gpu02, ssh_key: keys\id}}`)
	if err != nil {
		t.Fatal(err)
	}
	if lab, err := c.Account("lab"); err != nil || lab.SSHKey != filepath.Join(filepath.Dir(c.Path), "keys", "id") || len(lab.Hosts) != 2 {
		t.Errorf("got %+v, %v", lab, err)
	}
}

func TestANameAloneInAMappingOfEnvIsAVariable(t *testing.T) {
	c, err := loadTyped(t, "defaults:\n  env:\n    WANDB_KEY:\n    SEED: 1\n")
	if err != nil || !slices.Equal(c.Variables(), []string{"WANDB_KEY"}) {
		t.Error(err, c.Variables())
	}
}

func TestAMistakeInAnEntryHindersOnlyThatEntry(t *testing.T) {
	c, err := loadTyped(t, `accounts:
  a: {provider: autodl, Partition: gpu}
  b: {provider: slurm, token: hunter2}
  c: {provider: slurm, queue: x, partition: y}
  autodl2: {token: hunter2}
notify:
  d: {url: "http://chat.test/", events: [finish]}
  e: {url: "http://chat.test/", events: []}
  g: {url: "http://chat.test/", kind：feishu　secret：hunter2}
stores:
  f: {url: "file:///d", password: hunter2}
`)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Account(config.Local); err != nil {
		t.Error(err)
	}
	of := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"c.yaml: line 2: Partition: autodl does not use": of(c.Account("a")),
		"line 3: token: slurm does not use":              of(c.Account("b")),
		"line 4: partition: it is given twice":           of(c.Account("c")),
		"line 5: provider: it is missing":                of(c.Account("autodl2")),
		"Nearest: finished":                              of(c.Channels([]string{"d"})),
		"line 9: kind: ":                                 of(c.Channels([]string{"g"})),
		"line 8: events: it has no value":                of(c.Channels([]string{"e"})),
		"line 11: password: file:// does not use":        of(c.Store("f")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
