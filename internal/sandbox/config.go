package sandbox

import (
	"encoding/json"
	"fmt"
)

const chatPath = "/open-apis/bot/v2/hook/sandbox"

// Config returns the configuration for a [Handler] at url: the AutoDL account sandbox, the channel group,
// the folder store bucket and the S3 store cloud. It ends within `stores:`.
func Config(url string, rate int, storeDir string) string {
	return configWith(autoDLAccount(url, rate), url, storeDir)
}

// VastConfig is [Config] with the account vast as its only market.
func VastConfig(url string, rate int, storeDir string) string {
	return configWith(vastAccount(url, rate), url, storeDir)
}

// BothConfig is [Config] with both markets, and a rate between their currencies.
func BothConfig(url string, rate int, storeDir string) string {
	return "exchange_rates: {USD: ¥7.10}\n" + configWith(autoDLAccount(url, rate)+vastAccount(url, rate), url, storeDir)
}

func autoDLAccount(url string, rate int) string {
	return fmt.Sprintf("  sandbox: {provider: autodl, token: %s, base_url: %q, rate: %d, shutdown_command: %q}\n", Token, url, rate, ShutdownCommand)
}

func vastAccount(url string, rate int) string {
	return fmt.Sprintf("  vast: {provider: vast, token: %s, base_url: %q, rate: %d}\n", Token, url, rate)
}

func configWith(accounts, url, storeDir string) string {
	return fmt.Sprintf(`keep_awake: false
accounts:
%snotify:
  group: {kind: feishu, url: %q, secret: %s}
stores:
  bucket: {url: %q}
  cloud: {url: "s3://%s/snipe", endpoint: %q, access_key: sandbox-access-key, secret_key: sandbox-store-key}
`, accounts, url+chatPath, ChatSecret, "file://"+storeDir, bucketName, url)
}

// Config is [Config] with the account sandbox on this market.
func (t *FakeMarket) Config(url string, rate int, storeDir string) string {
	options, _ := json.Marshal(t.Options) // JSON is YAML too
	return configWith(fmt.Sprintf("  sandbox: {provider: %s, token: %s, base_url: %q, rate: %d, shutdown_command: %q, options: %s}\n",
		t.Provider, Token, url, rate, t.ShutdownCommand, options), url, storeDir)
}
