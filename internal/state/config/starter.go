package config

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// SchemaFile is where a [Starter]'s text tells editors to find its schema, beside it.
const SchemaFile = "config.schema.json"

// Starter is what a first configuration says. Any of it may be empty.
type Starter struct {
	Markets, Hosts                   []string
	MaxPrice, Webhook, WebhookSecret string
	// Monthly and Machines are the limits across all runs.
	Monthly, Machines string
	// Store is the default one.
	Store string
	// Eager makes --eager the default.
	Eager bool
}

// Text returns the file. What is empty appears as an example, commented out.
func (s Starter) Text(lang msg.Lang) string {
	var text strings.Builder
	comment := func(m *msg.Message) { fmt.Fprintf(&text, "\n# %s\n", strings.ReplaceAll(m.In(lang), "\n", "\n# ")) }
	line := func(inForce bool, line string) {
		if !inForce {
			line = "# " + line
		}
		fmt.Fprintln(&text, line)
	}

	text.WriteString("# yaml-language-server: $schema=" + SchemaFile)
	comment(msg.StarterHead.With())
	line(true, fmt.Sprint("version: ", format))

	comment(msg.StarterAccounts.With())
	line(len(s.Markets)+len(s.Hosts) > 0, "accounts:")
	for _, market := range s.Markets {
		line(true, fmt.Sprintf("  %s: {provider: %[1]s}", market))
	}
	var hosts []string
	for _, host := range s.Hosts {
		hosts = append(hosts, strconv.Quote(host))
	}
	line(len(hosts) > 0, "  lab: {provider: host, hosts: ["+cmp.Or(strings.Join(hosts, ", "), `gpu01, "me@gpu02:2222"`)+"]}")
	line(false, "  hpc: {provider: slurm, host: login1, partition: gpu}")

	comment(msg.StarterNotify.With())
	line(s.Webhook != "", "notify:")
	line(s.Webhook != "", "  group:")
	line(s.Webhook != "", "    url: "+strconv.Quote(cmp.Or(s.Webhook, "https://open.feishu.cn/open-apis/bot/v2/hook/…")))
	line(s.WebhookSecret != "", "    secret: "+strconv.Quote(cmp.Or(s.WebhookSecret, "…")))

	comment(msg.StarterStores.With())
	line(false, "stores:")
	line(false, `  bucket: {url: "s3://my-bucket/snipe", endpoint: "https://oss-cn-hangzhou.aliyuncs.com", access_key: "…", secret_key: "…"}`)

	comment(msg.StarterLimits.With())
	line(s.Monthly+s.Machines != "", "limits:")
	line(s.Monthly != "", "  monthly: "+strconv.Quote(cmp.Or(s.Monthly, "300")))
	line(s.Machines != "", "  machines: "+cmp.Or(s.Machines, "3"))
	comment(msg.StarterDefaults.With())
	line(s.MaxPrice+s.Store != "" || s.Eager, "defaults:")
	line(s.Eager, "  eager: true")
	line(s.MaxPrice != "", "  max_price: "+strconv.Quote(cmp.Or(s.MaxPrice, "2.2")))
	line(s.Store != "", "  store: "+cmp.Or(s.Store, "bucket"))
	return text.String()
}
