package config

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Variables lists the variables that the file takes from the environment: each ${NAME}, and each bare name under an `env`.
// It walks the plain YAML, so that it knows of every section.
func (c *Config) Variables() []string {
	var document any
	data, _ := os.ReadFile(c.Path) // Load has already found it valid or missing
	_ = yamlfile.Decode(data, &document)
	return slices.Compact(slices.Sorted(slices.Values(variablesIn("", document))))
}

func variablesIn(key string, value any) (names []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			if yamlfile.Fold(key) == "env" && inner == nil {
				names = append(names, name)
			}
			names = append(names, variablesIn(name, inner)...)
		}
	case []any:
		for _, inner := range value {
			names = append(names, variablesIn(key, inner)...)
		}
	case string:
		if yamlfile.Fold(key) == "env" && !strings.Contains(value, "=") {
			return []string{value}
		}
		for _, match := range variable.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// HoldsSecrets reports whether a secret is written in the file, instead of a variable that has it.
func (c *Config) HoldsSecrets() bool {
	var secrets []string
	for _, account := range c.file.Accounts {
		secrets = append(secrets, account.Token, account.Password)
	}
	for name, channel := range c.file.Notify {
		if _, inFile := c.mistakes[entryID{"notify", name}]; inFile {
			secrets = append(secrets, channel.URL, channel.Secret)
		}
	}
	for _, store := range c.file.Stores {
		secrets = append(secrets, store.SecretKey, store.SessionToken, store.Password)
	}
	return slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && !variable.MatchString(secret) })
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func (c *Config) expand(entry string, fields ...*string) (err error) {
	for _, field := range fields {
		*field = variable.ReplaceAllStringFunc(*field, func(reference string) string {
			name := reference[2 : len(reference)-1]
			value := c.getenv(name)
			if value == "" && err == nil {
				err = msg.VariableUnset.With("entry", entry, "name", name)
			}
			return value
		})
	}
	return err
}

// useVariable gives a driver's token variable to the account named after it, if that has no token. It may make that account.
func (c *Config) useVariable(driver provider.Driver) {
	account, taken := c.file.Accounts[driver.Name]
	if !taken && len(c.AccountsAt(driver.Name)) == 0 {
		account.Provider = driver.Name
	}
	if account.Provider == driver.Name && account.Token == "" && account.BaseURL == "" {
		account.Token = "${" + driver.TokenEnv + "}"
		c.file.Accounts[driver.Name] = account
	}
}

// LookupEnv finds a variable as the file's ${VARIABLES} are found.
func (c *Config) LookupEnv(name string) (string, bool) {
	value := c.getenv(name)
	return value, value != ""
}

// Secrets returns the tokens, passwords, keys and addresses of all entries that can be resolved, and the values that the defaults give a job's variables.
func (c *Config) Secrets() (secrets []string) {
	for name := range c.file.Accounts {
		account, _ := c.Account(name) // what cannot be resolved cannot leak
		secrets = append(secrets, account.Token, account.Password)
	}
	channels, _ := c.Channels(nil)
	for _, channel := range channels {
		secrets = append(secrets, channel.URL, channel.Secret)
	}
	for _, store := range c.file.Stores {
		_ = c.expand("", &store.SecretKey, &store.SessionToken, &store.Password)
		secrets = append(secrets, store.SecretKey, store.SessionToken, store.Password)
	}
	defaults := job.NewDraft()
	_ = defaults.Apply(c.Defaults(), c.Path)
	for _, entry := range defaults.Env {
		name, value, given := strings.Cut(entry, "=")
		if !given {
			value = c.getenv(name)
		}
		secrets = append(secrets, value)
	}
	return secrets
}
