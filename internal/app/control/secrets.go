package control

import (
	"cmp"
	"slices"
	"strings"
)

// WithoutSecrets masks, in a text that leaves this computer, the configuration's secrets and the values of a run's variables, as far as those are still known.
// A job's output may have any of them.
func (c *Control) WithoutSecrets(run, text string) string {
	const shortest, mask = 8, "***" // a shorter value is likelier a setting than a secret
	var secrets []string
	if cfg, err := c.env.Config(""); err == nil {
		secrets = cfg.Secrets()
	}
	if found, err := c.env.Ledger.Find(run); err == nil {
		if private := c.env.Ledger.Files().PrivateForRetry(cmp.Or(found.Job.InSweep.ID, found.ID), c.env.Now()); private != nil {
			secrets = append(secrets, private.Notify...)
			for _, entry := range private.Env {
				_, value, _ := strings.Cut(entry, "=")
				secrets = append(secrets, value)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may be a part of another
	for _, secret := range secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, mask)
		}
	}
	return text
}
