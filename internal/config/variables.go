package config

import (
	"os"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/yamlfile"
)

// Variables lists the variables that the file takes from the environment: each ${NAME}, and each bare name under an `env`.
// It walks the plain YAML, so that it knows of every section.
func (c *Config) Variables() []string {
	var document any
	data, _ := os.ReadFile(c.Path) // Load has found it sound, or missing
	_ = yamlfile.Decode(data, &document)
	return slices.Compact(slices.Sorted(slices.Values(variablesIn("", document))))
}

func variablesIn(key string, value any) (names []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			names = append(names, variablesIn(key, inner)...)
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
	for _, channel := range c.file.Notify {
		secrets = append(secrets, channel.URL, channel.Secret)
	}
	for _, store := range c.file.Stores {
		secrets = append(secrets, store.SecretKey, store.SessionToken, store.Password)
	}
	return slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && !variable.MatchString(secret) })
}
